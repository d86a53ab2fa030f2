-- Finds the user's line that is running, even if a tail call, as in `return torch.log(x)`, has taken it off the stack.
local position = {}

local getinfo = debug.getinfo
local LIBRARIES = getinfo(1, "S").source:match("^(.*)nn/position%.lua$")

---While lines are followed: the latest of the user's at each depth of the stack, until that frame returns.
---@type table<integer, string>
local latest = {}

---A layer's own lines say nothing, but a loss or model that ships with nnlua counts as the user's.
---@param frame debuginfo
local function is_users(frame)
  local library = frame.source:sub(1, #LIBRARIES) == LIBRARIES and frame.source:match("^%a+", #LIBRARIES + 1)
  return frame.what ~= "C" and library ~= "nn" and library ~= "torch" and library ~= "nnlua"
end

---@param frame debuginfo
---@param line integer
local function spell(frame, line) return ("%s:%d"):format(frame.source:match("^@(.*)") or frame.short_src, line) end

---How many frames are below one.
---@param level integer as the caller counts
local function depth_of(level)
  local depth = 0
  while getinfo(level + depth + 2, "") do depth = depth + 1 end
  return depth
end

local function note(event, line)
  local frame = getinfo(2, "St")
  if is_users(frame) or event == "return" and frame.istailcall then
    latest[depth_of(2)] = line and spell(frame, line)
  end
end

function position.stopFollowing()
  if debug.gethook() == note then debug.sethook() end
end

local following = setmetatable({}, { __close = position.stopFollowing })

---Follows lines, which is slow, until the result is closed. It leaves a hook that is set already alone.
---@return table?
function position.follow()
  if debug.gethook() then return nil end
  latest = {}
  debug.sethook(note, "lr")
  return following
end

---@return string? # FILE:LINE
function position.current()
  for level = 2, math.huge do
    local frame = getinfo(level, "Slt")
    if not frame then return nil end
    if is_users(frame) then return spell(frame, frame.currentline) end
    local replaced = frame.istailcall and debug.gethook() == note and latest[depth_of(level)]
    if replaced then return replaced end
  end
end

---@param fn function
---@return string? # where it is defined, if it is the user's
function position.of(fn)
  local frame = getinfo(fn, "S")
  return is_users(frame) and spell(frame, frame.linedefined) or nil
end

return position
