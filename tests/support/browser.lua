-- Opens local pages in headless Chromium, which is kept from reaching any host.
local json = require "sys.json"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"

local browser = {}

local FRAMES = [[
<!doctype html><meta charset="utf-8"><body><script>
const paths = %s, probe = %s;
for (const path of paths) {
  const frame = document.body.appendChild(document.createElement("iframe"));
  Object.assign(frame, {width: %d, height: 700, src: "file://" + path.split("/").map(encodeURIComponent).join("/")});
}
onload = () => {
  const answers = paths.map((_, i) => probe(frames[i].document, frames[i]));
  document.body.dataset.answers = encodeURIComponent(JSON.stringify(answers));
};
</script>
]]

-- Calls `probe`, the source of a JavaScript function of a document and its window, on each page at this width. Returns
-- its answers, and the lines that reached the console.
function browser.inspect(paths, width, probe)
  local folder = scratch.folder()
  local status, out, err = program.execute {
    env = { HOME = folder },
    "timeout", "300", "chromium-headless-shell", "--no-sandbox", "--no-zygote", "--disable-gpu",
    "--disable-dev-shm-usage", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
    "--user-data-dir=" .. folder, "--allow-file-access-from-files", "--enable-logging=stderr", "--dump-dom",
    "file://" .. scratch.write(folder .. "/frames.html", FRAMES:format(json.encode(paths), probe, width)),
  }
  local answers, console = out:match 'data%-answers="(.-)"', {}
  assert(status == 0 and answers, err)
  for line in err:gmatch "CONSOLE[^\n]*" do console[#console + 1] = line end
  return json.decode((answers:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))), console
end

return browser
