-- Writes the event files that events.py has TensorBoard read: a run that died after step 3, and went on from step 2.
local Events = require "report.events"

local folder, now = ..., 1700000000
local GIF = "GIF89a\1\0\1\0\128\0\0\255\0\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;" -- the same bytes with any codec

local function clock()
  now = now + 0.25
  return now
end

local first = Events(folder .. "/events.out.tfevents.0001", 0, clock)
first:text(0, "settings", 'name: <b>&"\nlr: 0.1')
for step = 1, 3 do first:scalars(step, "train", { "loss", "lr" }, { loss = 1 / (1 << step), lr = 0.125 }) end
first:close()

local second = Events(folder .. "/events.out.tfevents.0002", 3, clock)
second:scalars(3, "train", { "loss", "lr" }, { loss = 3, lr = 0.5 })
second:scalars(5000000000, "eval", { "top1" }, { top1 = -62.5 })
second:image(5000000000, "Ranked matches", GIF, 1, 1)
second:close()
