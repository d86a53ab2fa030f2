-- The manual's examples run as they are written: all its Lua, and its nnlua commands at a tiny size. The commands
-- that start several ranks or a demo are left for NNLUA_DOCS=all.
local blocks = require "tests.support.manual.blocks"
local lfs = require "lfs"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local tiny = require "tests.support.manual.tiny"

local ALL = os.getenv "NNLUA_DOCS" == "all"

local pages = { "README.md" }
for _, name in ipairs(sys.list "docs") do pages[#pages + 1] = name:find "%.md$" and "docs/" .. name or nil end

local function is_demo(command)
  return command.arguments:find "^[%w_/.]+$" ~= nil and not command.arguments:find "^[%w_]+%.lua$"
end

local function run_command(command, folder)
  local launcher = command.parallel and "timeout 300 mpiexec.mpich -n 2 " or ""
  local arguments = tiny.prepare(command.arguments, folder)
  local status, _, errors = program.execute {
    cwd = folder,
    env = { NNLUA_CACHE = folder .. "/cache", HF_ENDPOINT = "file://" .. folder }, -- nothing can be downloaded
    "bash", "-o", "pipefail", "-c", launcher .. program.quote(program.path) .. " " .. arguments .. command.tail,
  }
  assert(status == 0, ("%s\nended with status %d: %s"):format(command.text, status, errors))
end

for _, page in ipairs(pages) do
  local text = scratch.read(page)
  local code, files = blocks.lua(text)
  local commands = blocks.commands(text)
  if code ~= "" or commands[1] then
    it(page .. " has examples that run", function()
      local folder = scratch.folder()
      assert(lfs.link(program.home .. "/recipes", folder .. "/recipes", true))
      for name, content in pairs(files) do scratch.write(folder .. "/" .. name, content) end
      if code ~= "" then
        local status, _, errors = program.run { cwd = folder, program.home .. "/tests/support/manual/page.lua", page }
        assert.same({ 0, "" }, { status, errors })
      end
      for _, command in ipairs(commands) do
        if ALL or not (command.parallel or is_demo(command)) then run_command(command, folder) end
      end
    end)
  end
end

it("finds a page's code", function()
  local page = "```lua\nlocal a = 1\n```\ntext\n```lua\n-- mine.lua\nfile()\n```\n```lua\nerror(a .. '!')\n```\n"
    .. "```sh\nW=w.pth\n./run test\nmpiexec -n 8 nnlua classify \\\n  --weights $W | cat   # why\nls\n./run\n```\n"
  local code, files = blocks.lua(page)
  assert.same({ false, "page:10: 1!" }, { pcall(load(code, "=page")) })
  assert.same({ ["mine.lua"] = "-- mine.lua\nfile()\n" }, files)
  local first, second, third = table.unpack(blocks.commands(page))
  assert.same({ true, "classify --weights w.pth", " | cat" }, { first.parallel, first.arguments, first.tail })
  assert.same({ "" }, { second.arguments, third })
  assert.error_matches(function() run_command(blocks.commands("```sh\nnnlua --nope\n```\n")[1], ".") end, "status %d")
end)
