-- The manual's examples run as they are written.
local program = require "tests.support.program"

for _, page in ipairs { "docs/torch.md", "docs/nn.md", "docs/models.md", "docs/profiling.md", "docs/debugging.md" } do
  it(page .. " has examples that run", function()
    local file <close> = assert(io.open(page))
    local count = 0
    for code in file:read("a"):gmatch "```lua\n(.-)```" do
      local status, _, errors = program.run { "-e", code }
      assert.same({ 0, "" }, { status, errors }, code)
      count = count + 1
    end
    assert.is_true(count > 0)
  end)
end
