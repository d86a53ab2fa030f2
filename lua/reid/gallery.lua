-- The features of a folder to search. They are cached, and computed again only for the images that have changed.
local dist = require "dist"
local features = require "reid.features"
local hub = require "train.hub"
local json = require "sys.json"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

local BLOCK = 1 << 20
local SETTLED_SECONDS = 2

---@class reid.Gallery
---@field paths string[]
---@field features torch.Tensor a row of unit length for each

---@class reid.Entry
---@field path string
---@field name string its path below the folder
---@field stamp string
---@field digest string?
---@field feature torch.Tensor?

---@param path string
---@return string? # its length and checksum
local function digest_of(path)
  local file <close> = sys.isFile(path) and io.open(path, "rb") or nil
  if not file then return nil end
  local size, crc = 0, 0
  for block in function() return file:read(BLOCK) end do size, crc = size + #block, sys.crc32(block, crc) end
  return ("%d:%08x"):format(size, crc)
end

---What shows, without reading a file, that it is unchanged. Times are in whole seconds, so a new file has none.
---@param path string
---@return string
local function stamp_of(path)
  local status = lfs.attributes(path)
  if not status or status.change > os.time() - SETTLED_SECONDS then return "" end
  return ("%d:%d:%d:%d"):format(status.ino, status.size, status.modification, status.change)
end

---Everything but the image that a feature depends on.
---@param options train.Options
---@return string
local function identity_of(options)
  local settings = options.schema:flatten(options.config, "carried")
  return json.encode { digest_of(options.weights.path), settings, options.config.amp, torch.info().version }
end

---A folder has one file, however it is named, and other weights replace it.
---@param folder string
---@return string
local function cache_path(folder)
  local status = assert(lfs.attributes(folder))
  return ("%s/galleries/%x-%x.safetensors"):format(hub.cache(), status.dev, status.ino)
end

---Gives the entries what the cache has of them. One that cannot be used is as good as none.
---@param entries reid.Entry[]
---@param path string
---@param identity string
---@return integer? count of the cache's rows, if all are of unchanged files
local function recall(entries, path, identity)
  local loaded, cache = pcall(torch.load, path)
  if not (loaded and type(cache) == "table" and cache.identity == identity) then cache = { names = {} } end
  local by_name, by_digest, unchanged = {}, {}, 0
  for row, name in ipairs(cache.names) do by_name[name], by_digest[cache.digests[row]] = row, row end
  for _, entry in ipairs(entries) do
    local row = by_name[entry.name]
    if row and entry.stamp ~= "" and cache.stamps[row] == entry.stamp then
      entry.digest, unchanged = cache.digests[row], unchanged + 1
    else
      entry.digest = digest_of(entry.path)
      row = by_digest[entry.digest]
    end
    entry.feature = row and cache.features[row]
  end
  return unchanged == #cache.names and unchanged or nil
end

---The entries that have a feature, as columns.
---@param entries reid.Entry[]
---@return string[] paths
---@return table cache
local function gather(entries)
  local paths, rows, cache = {}, {}, { names = {}, stamps = {}, digests = {} }
  for _, entry in ipairs(entries) do
    if entry.feature then
      local row = #paths + 1
      paths[row], rows[row], entry.feature = entry.path, entry.feature, nil
      cache.names[row], cache.stamps[row], cache.digests[row] = entry.name, entry.stamp, entry.digest or ""
    end
  end
  cache.features = rows[1] and torch.stack(rows, 1)
  return paths, cache
end

---@param log train.Log
---@param path string
---@param cache table
local function store(log, path, cache)
  local stored, problem = pcall(function()
    sys.makeFolder(sys.parent(path))
    torch.save(path, cache)
  end)
  if not stored then log:notice("The gallery's features are not cached: %s", problem) end
end

---@param run train.Run
---@param model reid.Baseline
---@param folder string
---@return reid.Gallery # empty on every rank but the first
return function(run, model, folder)
  if not sys.isFolder(folder) then mistake.raise("there is no folder %s to search", folder) end
  local entries, lacking, top = {}, {}, #folder:gsub("/+$", "")
  local inputs = train.bulk.inputs(run, folder, function(path)
    if run.folder then entries[#entries + 1] = { path = path, name = path:sub(top + 2), stamp = stamp_of(path) } end
  end)
  local path, identity, current = cache_path(folder), nil, nil
  local wanted = dist.world:onFirst(function()
    for _, unreadable in ipairs(inputs.unreadable) do run.bad_files:miss(unreadable.path, unreadable.error) end
    identity = identity_of(run.options)
    current = recall(entries, path, identity)
    local paths = {}
    for _, entry in ipairs(entries) do
      if not entry.feature then lacking[#paths + 1], paths[#paths + 1] = entry, entry.path end
    end
    return paths
  end)
  run.log:info("The gallery has %d images, %d of them with features in %s", inputs.count, inputs.count - #wanted, path)

  local job, gallery = features.job(run, model, true), {}
  job.title = "Gallery"
  function job.deliver(record)
    local entry = lacking[record.number]
    entry.feature = record.feature
  end
  function job.reject(record) run.bad_files:miss(record.path, record.error) end
  local function finish()
    local paths, cache = gather(entries)
    gallery.paths, gallery.features, cache.identity = paths, cache.features, identity
    if #paths > 0 and #paths ~= current then store(run.log, path, cache) end
  end
  do
    local _ <close> = setmetatable({}, { __close = finish }) -- also after an error, to keep what was done
    train.bulk.pass(run, job, #wanted, function(add)
      for _, each in ipairs(wanted) do add(each) end
    end)
  end
  dist.world:onFirst(function()
    if #gallery.paths == 0 then mistake.raise("none of the images in %s can be read", folder) end
  end)
  return gallery
end
