-- Tells a file's format from its first bytes.

local LEGACY_MAGIC = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19" -- the pickled number that torch.save began with

-- What people have in hand when they expected weights.
local UNREAD = {
  { "^$", "empty" },
  { "^version https://git%-lfs", "a Git LFS pointer; fetch the real file with git lfs pull" },
  { "^[%s\xEF\xBB\xBF]*<[!?%a]", "a web page; the download probably failed" },
  { "^\x80[\2-\5]", "a Python pickle that torch.save did not write, or that is cut short" },
  { "^\x1F\x8B", "compressed with gzip; unpack it first" },
  { "^\x89HDF", "an HDF5 file, which is not supported" },
  { "^\x93NUMPY", "a numpy file, which is not supported" },
}

---A MindSpore file starts with a record whose first field is a name, and whose second a tensor.
---@param start string
---@return boolean
local function is_mindspore(start)
  local low, high, name = start:match("^\n[\x80-\xFF]*[\0-\x7F]\n([\x80-\xFF]?)([\0-\x7F])()")
  if not name then return false end
  local length = low == "" and high:byte() or high:byte() << 7 | low:byte() & 127
  return start:find("^[\x12\x1A]", name + length) ~= nil
end

---Leaves the file at its start.
---@param file file*
---@return "safetensors"|"zip"|"legacy"|"tar"|"mindspore"|"torch7"|nil layout nil if there is no reader for it
---@return string description which completes "it is"
return function(file)
  local start = file:read(1024) or ""
  file:seek("set")
  if start:find("^....\0\0\0\0{") and start:find("^\0\0\0\0") == nil then return "safetensors", "a safetensors file" end
  if start:find("^PK\3\4") then return "zip", "a PyTorch or zip file" end
  if start:find("^\x80") and start:sub(1, 32):find(LEGACY_MAGIC, 1, true) then return "legacy", "a PyTorch file" end
  if start:find("^ustar", 258) then return "tar", "a PyTorch or tar file" end
  if is_mindspore(start) then return "mindspore", "a MindSpore file" end
  if start:find("^[\1-\8]\0\0\0") or start:find("^[1-8]\n[%d-]") then return "torch7", "a Torch7 file" end
  for _, kind in ipairs(UNREAD) do
    if start:find(kind[1]) then return nil, kind[2] end
  end
  return nil, "not a safetensors, PyTorch, Torch7 or MindSpore file"
end
