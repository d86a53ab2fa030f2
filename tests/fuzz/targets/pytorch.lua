-- PyTorch's three containers (zip, legacy and tar), and the pickles in them.
local Archive = require "sys.archive"
local mutate = require "tests.fuzz.mutate"
local open_zip = require "sys.zip"
local scratch = require "tests.support.scratch"
local sys = require "sys"
local torch = require "torch"
local weights = require "tests.fuzz.weights"
local write = require "torch.pytorch.write"

local target = { read = weights.read }

target.tokens = mutate.words [[N ( ) ] } t R b Q a e s u o 0 1 . storage module latin1 _parameters _modules _buffers
  _non_persistent_buffers_set neg data.pkl byteorder big f2 f8 b1 U3 F > HalfStorage BoolStorage UntypedStorage]]
for byte in ("\x81\x85\x86\x87\x88\x89\x8F\x90\x91\x92\x93\x94"):gmatch(".") do table.insert(target.tokens, byte) end
for index = 0, 24 do table.insert(target.tokens, "h" .. string.char(index)) end
mutate.words("K\0 J\xFF\xFF\xFF\xFF \x8A\8\0\0\0\0\0\0\0\x40 G\x7F\xF8\0\0\0\0\0\0 U\0 )R", target.tokens)
for _, name in ipairs(torch.keys(require "torch.pytorch.builders")) do
  table.insert(target.tokens, ("c%s\n%s\n"):format(name:match("^(.*)%.(.*)$")))
end

function target.seeds(path)
  local seeds = weights.recorded "%.pth"
  write(path, weights.state(), { kind = "weights" })
  seeds[#seeds + 1] = sys.read(path)
  return seeds
end

-- Puts a value in the place of a short instruction, which leaves the rest of the program in step more often.
local function change_pickle(pickle, pool)
  local instruction = mutate.pick { "[Kh].", "[N)%]}\x88\x89]", "c[%w_.]+\n[%w_]+\n" }
  local first, last = pickle:find(instruction, math.random(#pickle))
  if not first or math.random(2) == 1 then return mutate.bytes(pickle, pool) end
  return pickle:sub(1, first - 1) .. mutate.pick(pool.tokens) .. pickle:sub(last + 1)
end

function target.inside(file, pool, path)
  if not file:find("^PK") then return change_pickle(file, pool) end
  os.remove(path)
  local archive <close> = assert(open_zip(scratch.write(path, file)))
  local entries, output <close> = assert(archive:entries()), io.tmpfile()
  local chosen, copy = math.random(6) == 1 and mutate.pick(entries), Archive(output, assert)
  for _, entry in ipairs(entries) do
    local input <close> = assert(archive:open(entry.index))
    local content = input:read(1 << 16) or ""
    if entry == chosen or not chosen and entry.name:find("data%.pkl$") then content = change_pickle(content, pool) end
    copy:add(entry.name, content)
  end
  copy:finish()
  output:seek("set")
  return output:read("a")
end

return target
