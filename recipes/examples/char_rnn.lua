-- A recurrent network learns a text one character at a time, and then writes on from its start.
local nn = require "nn"
local optim = require "optim"
local sys = require "sys"
local torch = require "torch"

local cmd = torch.CmdLine()
cmd:option("-text", arg[0], "the file to learn")
cmd:option("-steps", 600, "training steps")
cmd:option("-width", 96, "of the network's memory")
cmd:option("-length", 24, "characters that a gradient goes back through")
local opt = cmd:parse(arg)

local BYTES, BATCH = 256, 32
local text, codes = sys.read(opt.text), {}
if #text <= opt.length then cmd:error(("%s is shorter than -length"):format(opt.text)) end
for i = 1, #text do codes[i] = text:byte(i) + 1 end
local encoded = torch.LongTensor(codes)

-- A gated recurrent unit. The loop is ordinary Lua, and backward goes through every turn of it.
local Reader = torch.class("nn.CharReader", "nn.Module")

function Reader:__init(width)
  self.embed = nn.LookupTable(BYTES, 3 * width)
  self.gates, self.candidate = nn.Linear(width, 2 * width), nn.Linear(width, width)
  self.score = nn.Linear(width, BYTES)
end

-- From N x T characters to N x BYTES x T scores for those that follow them.
function Reader:updateOutput(characters)
  local embedded, memories = self.embed:forward(characters), {}
  local memory = torch.zeros(characters:size(1), opt.width)
  for t = 1, characters:size(2) do
    local for_gates, for_candidate = table.unpack(embedded:select(2, t):split(2 * opt.width, 2))
    local recall, renew = table.unpack(torch.sigmoid(for_gates + self.gates:forward(memory)):chunk(2, 2))
    local candidate = torch.tanh(for_candidate + self.candidate:forward(torch.cmul(recall, memory)))
    memory = memory + torch.cmul(renew, candidate - memory)
    memories[t] = memory
  end
  return self.score:forward(torch.stack(memories, 2)):transpose(2, 3)
end

local model, criterion = Reader(opt.width), nn.CrossEntropyCriterion()
local adam = optim.Adam(model, { lr = 1e-2, clipGlobalNorm = 1 })

for step = 1, opt.steps do
  local places = torch.LongTensor(BATCH, 1):random(#text - opt.length) + torch.range(0, opt.length):long()
  local batch = encoded:index(1, places:view(-1)):viewAs(places)
  local characters, following = batch:narrow(2, 1, opt.length), batch:narrow(2, 2, opt.length)
  local scores = model:forward(characters)
  local loss = criterion:forward(scores, following)
  model:zeroGradParameters()
  model:backward(characters, criterion:backward(scores, following))
  adam:step()
  if step % 100 == 1 or step == opt.steps then print(("step %d: loss %.4f"):format(step, loss)) end
end

local recent = encoded:narrow(1, 1, opt.length)
io.write(text:sub(1, opt.length))
model:evaluate()
for _ = 1, 8 * opt.length do
  local drawn = (model:forward(recent:unsqueeze(1))[{ 1, {}, -1 }] * 2):softmax():multinomial(1)
  recent = torch.cat(recent:narrow(1, 2, opt.length - 1), drawn)
  io.write(string.char(drawn[1] - 1))
end
print()
