-- --freeze: the parameters that are not to be trained.
local architecture = require "classify.architecture"
local mistake = require "nnlua.mistake"

---@param model nn.Module
---@param pattern string
---@param is_head fun(name: string): boolean
local function freeze_matches(model, pattern, is_head)
  local matched = false
  for _, parameter in ipairs(model:namedParameters()) do
    local valid, found = pcall(string.find, parameter.name, pattern)
    if not valid then mistake.raise("--freeze %s is not a Lua pattern: %s", pattern, found) end
    local matches = found ~= nil
    if pattern == "backbone" then matches = not is_head(parameter.name) end
    if matches then parameter.value:freeze() end
    matched = matched or matches
  end
  if matched then return end
  local all = model:namedParameters()
  mistake.raise("--freeze %s matches no parameter; their names run from %s to %s", pattern, all[1].name, all[#all].name)
end

---@param run train.Run
---@param model nn.Module
return function(run, model)
  local cfg = run.options.config
  if cfg.freeze == "none" then return end
  local is_head, all, frozen = architecture.headTest(cfg), 0, 0
  for pattern in cfg.freeze:gmatch("[^,%s]+") do freeze_matches(model, pattern, is_head) end
  for _, parameter in ipairs(model:namedParameters()) do
    local count = parameter.value:nElement()
    all, frozen = all + count, frozen + (parameter.value:isFrozen() and count or 0)
  end
  if frozen == all then mistake.raise("--freeze %s leaves nothing to train", cfg.freeze) end
  run.log:info("Frozen by --freeze %s: %d of %d parameters", cfg.freeze, frozen, all)
end
