-- metrics.jsonl, as a resumed run reads it back for its report and its events. Damaged lines are passed over.
local Folder = require "train.folder"
local Monitor = require "train.monitor"
local lfs = require "lfs"
local mutate = require "tests.fuzz.mutate"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local target = {
  tokens = mutate.words 'step after_step epoch loss lr seconds top1 null true " \\u0000 \\ud800 { } [ ] , :',
}
table.insert(target.tokens, "\n")

local folder

function target.seeds(path)
  local function ignore() end
  local out = scratch.mkdir(path .. ".run")
  lfs.link(path, out .. "/metrics.jsonl", true)
  folder = Folder({ flags = { out = out } }, { attach = ignore, info = ignore })
  local step = '{"epoch":1,"loss":0.5,"lr":1e-3,"seconds":0.1,"step":%d}\n'
  return { step:format(1) .. step:format(2), step:format(1) .. '{"after_step":1,"epoch":1,"top1":50.0}\n' }
end

function target.inside(text, pool)
  return (text:gsub("[^\n]+", function(line) return math.random(2) == 1 and mutate.json(line, pool) end))
end

-- The first time starts the folder's events, and the second continues them.
function target.read()
  for _, name in ipairs(sys.list(folder.path)) do
    if name:find("^events") then os.remove(folder.path .. "/" .. name) end
  end
  for _ = 1, 2 do
    local monitor = Monitor { folder = folder, step = 2 }
    monitor:catchUp()
    monitor.events:close()
    for _, series in pairs(monitor.steps) do series:points() end
  end
end

return target
