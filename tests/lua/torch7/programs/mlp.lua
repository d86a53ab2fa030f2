-- A multi-layer perceptron, trained by optim.sgd with a closure, as Torch7's manual teaches it.
-- luacheck: allow defined top, globals torch nn optim paths sys xlua
require 'torch'
require 'nn'
require 'optim'
require 'xlua'

cmd = torch.CmdLine()
cmd:text('Learns exclusive or')
cmd:option('-save', 'results', 'folder for the log and the model')
cmd:option('-epochs', 40, 'passes over the data')
opt = cmd:parse(arg)

model = nn.Sequential()
model:add(nn.Reshape(2))
model:add(nn.Linear(2, 16))
model:add(nn.Tanh())
model:add(nn.Linear(16, 2))
model:add(nn.LogSoftMax())
criterion = nn.ClassNLLCriterion()

inputs, labels = torch.Tensor(128, 2), torch.ByteTensor(128)
for i = 1, inputs:size(1) do
   local input = torch.randn(2)
   inputs[i]:copy(input)
   labels[i] = input[1] * input[2] > 0 and 1 or 2
end

params, gradParams = model:getParameters()
optimState = {learningRate = 0.5, momentum = 0.9, weightDecay = 1e-4}
confusion = optim.ConfusionMatrix({'same', 'different'})
logger = optim.Logger(paths.concat(opt.save, 'train.log'))
timer = torch.Timer()

for epoch = 1, opt.epochs do
   xlua.progress(epoch, opt.epochs)
   confusion:zero()
   local shuffle = torch.randperm(inputs:size(1)):long()
   for _, indices in ipairs(shuffle:split(32)) do
      local batch, targets = inputs:index(1, indices), labels:index(1, indices)
      local function feval(x)
         if x ~= params then params:copy(x) end
         gradParams:zero()
         local outputs = model:forward(batch)
         local loss = criterion:forward(outputs, targets)
         model:backward(batch, criterion:backward(outputs, targets))
         confusion:batchAdd(outputs, targets)
         return loss, gradParams
      end
      local _, losses = optim.sgd(feval, params, optimState)
      logger:add{loss = losses[1]}
   end
end

print(confusion)
print(string.format('took %.2f s', timer:time().real))
os.execute('mkdir -p ' .. sys.dirname(paths.concat(opt.save, 'model.net')))
torch.save(paths.concat(opt.save, 'model.net'), model:clearState())
print('score', confusion.totalValid)
