-- What a run does about the bad files in its data. It stops at the first, unless --check-data lists them all or
-- --skip-bad-images carries on past them.
local counted = require "sys.counted"
local dist = require "dist"
local interrupt = require "nnlua.interrupt"
local key_of = require "train.key_of"
local mistake = require "nnlua.mistake"
local stand_ins = require "train.stand_ins"
local sys = require "sys"
local torch = require "torch"

local NAMED = 3 -- files, in the last message
local CHECK_ADVICE = "--check-data lists all that is wrong with the data"
local SKIP_ADVICE = "--check-data lists all bad files, and --skip-bad-images carries on past them"

---@alias train.FilesOf fun(number: integer): string[] a sample's image, and then any other files that it is read from

---@class train.BadFiles
---@field report data.Report for listing a dataset, which every rank does alike
---@field package run train.Run
---@field package keys integer[] of those met so far, also before a resume
---@field package is_known table<integer, true>
---@field package unshared {problem: string, path: string}[] what this rank's loaders have met, and the others have not
---@field package unread {count: integer, [integer]: string} the files that a prediction lacks: how many, and a few
---@field package saved torch.Tensor? the keys
local BadFiles = {}
BadFiles.__index = BadFiles

---Whether --check-data was given.
---@return boolean
function BadFiles:isChecking() return self.run.options.flags.check_data or false end

---Whether the work goes on past a bad image.
---@return boolean
function BadFiles:isLenient() return self:isChecking() or self.run.options.config.skip_bad_images end

---@package
---@param key integer
---@return boolean is_new
function BadFiles:remember(key)
  if self.is_known[key] then return false end
  self.keys[#self.keys + 1], self.is_known[key], self.saved = key, true, nil
  return true
end

---Counts and names a problem, unless it or another of the same file is known.
---@package
---@param problem string
---@param path string?
---@return boolean is_new
function BadFiles:note(problem, path)
  if not self:remember(key_of(path and sys.absolute(path) or problem)) then return false end
  if self:isChecking() then self.run.log:problem(problem) else self.run.log:notice("Skipping: %s", problem) end
  return true
end

---Calls a function that lists a part of the data. Under --check-data a mistake that ends it is listed, and gives nil.
---@generic T
---@param list fun(...): T, any
---@return T?, any
function BadFiles:attempt(list, ...)
  local listed, result, more = mistake.catch(list, ...)
  if listed then return result, more end
  if not self:isChecking() then error(result, 0) end
  self:note(tostring(result))
end

---The files of samples that are paths, or have a `path`.
---@param samples data.List|any[]|integer
---@return train.FilesOf
function BadFiles.usualFiles(_, samples)
  return function(number)
    local sample = type(samples) ~= "number" and samples[number]
    local path = type(sample) == "table" and sample.path or sample
    return { type(path) == "string" and path or nil }
  end
end

---The one of a sample's files that a mistake is about. A lack of memory or a stop is no file's fault.
---@param problem nnlua.Mistake|string
---@param files string[]
---@return string?
function BadFiles.blamed(_, problem, files)
  if mistake.isLackOfMemory(problem) then return nil end
  local text = tostring(problem)
  for _, path in ipairs(files) do
    if path ~= "" and text:find(path, 1, true) then
      local rest = text:gsub(path:gsub("%p", "%%%0"), "") -- a name may hold any words
      return not interrupt.is(rest) and path or nil
    end
  end
end

---Takes a failure in one of this rank's loaders, and returns only if the work can go on.
---@param failure data.Failure
---@param files_of train.FilesOf
function BadFiles:meet(failure, files_of)
  local problem = tostring(failure.problem)
  local path = self:blamed(failure.problem, files_of(failure.tried[#failure.tried])) or error(failure.problem, 0)
  if not self:isLenient() then mistake.raise("%s; %s", problem, SKIP_ADVICE) end
  if self:note(problem, path) then table.insert(self.unshared, { problem = problem, path = path }) end
end

---Tells every rank what the others' loaders have met. All must call it.
function BadFiles:share()
  local own = self.unshared
  self.unshared = {}
  if dist.world:size() == 1 or not self:isLenient() then return end
  for _, found in ipairs(dist.patiently(dist.world.allgather, dist.world, own)) do
    for _, each in ipairs(found) do self:note(each.problem, each.path) end
  end
end

---The `rescue` of a training loader: under --skip-bad-images another sample takes a bad one's place.
---@param samples data.List|any[]
---@param files_of train.FilesOf
---@param labels torch.Tensor? if it should have the same label
---@return fun(failure: data.Failure): integer
function BadFiles:replacer(samples, files_of, labels)
  local candidates
  return function(failure)
    self:meet(failure, files_of)
    local first, random = failure.tried[1], failure.random
    if #failure.tried == 1 then
      candidates = labels and stand_ins.alike(labels, first, random) or stand_ins.any(#samples, random)
    end
    return candidates[#failure.tried] or mistake.raise("there are too many bad images to skip: none of the %d tried in "
      .. "place of %s can be read; %s", #candidates, files_of(first)[1], CHECK_ADVICE)
  end
end

---Takes a file that a prediction lacks, on the first rank. The run ends in failure once it has done all else, unless it
---is to skip such files.
---@param path string
---@param problem string
function BadFiles:miss(path, problem)
  if self:isLenient() then return self.report(problem, path) end
  local unread = self.unread
  unread.count = unread.count + 1
  if unread.count <= NAMED then unread[unread.count] = path end
  self.run.log:problem(problem)
end

---Adds the count so far to a step's line of metrics. All ranks must call it.
---@param fields table<string, number>
function BadFiles:describe(fields)
  self:share()
  if self:isLenient() then fields.skipped_images = #self.keys end
end

---Gives the totals, and the run its failure if it has one.
function BadFiles:conclude()
  local run, count, unread = self.run, #self.keys, self.unread
  if unread.count > 0 then
    run.failure = ("%s could not be read: %s%s"):format(counted(unread.count, "file"), table.concat(unread, ", "),
      unread.count > NAMED and (" and %d more"):format(unread.count - NAMED) or "")
  elseif self:isChecking() and count > 0 then
    run.failure = ("the data has %s"):format(counted(count, "problem"))
  elseif self:isChecking() then
    run.log:info("Nothing is wrong with the data")
  elseif count > 0 then
    run.log:notice("This run has skipped %s, which its log names", counted(count, "bad file"))
  end
end

---For a checkpoint. The result is never changed.
---@return torch.Tensor?
function BadFiles:state()
  self.saved = self.saved or self.keys[1] and torch.tensor(self.keys, "long")
  return self.saved
end

---Adds those that a resumed run had met.
---@param state torch.Tensor?
function BadFiles:loadState(state)
  for _, key in ipairs(state and state:totable() or {}) do self:remember(key) end
end

---@param run train.Run
---@return train.BadFiles
return function(run)
  local self = setmetatable({ run = run, keys = {}, is_known = {}, unshared = {}, unread = { count = 0 } }, BadFiles)
  function self.report(problem, image)
    if not (self:isChecking() or image and self:isLenient()) then
      mistake.raise("%s; %s", problem, image and SKIP_ADVICE or CHECK_ADVICE)
    end
    self:note(problem, image)
  end
  return self
end
