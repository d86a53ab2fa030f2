-- Weights from the Hugging Face hub, downloaded once into the user's cache.
local mistake = require "nnlua.mistake"
local safetensors = require "torch.safetensors"
local sys = require "sys"

local hub = {}

---The first of these environment variables that is set and not empty.
---@param ... string
---@return string?
local function environment(...)
  for _, name in ipairs { ... } do
    local value = os.getenv(name)
    if value and value ~= "" then return value end
  end
end

---The folder for what can be fetched or computed again.
---@return string
function hub.cache()
  local shared = environment("XDG_CACHE_HOME") or (environment("HOME") or ".") .. "/.cache"
  return environment("NNLUA_CACHE") or shared .. "/nnlua"
end

---@param url string
---@param path string
---@param remedy string
local function download(url, path, remedy)
  local function fail(reason)
    local scheme, rest = url:match "^(%a+://)(.*)"
    local without_password = scheme == "file://" and url or (scheme or "") .. (rest or url):gsub("^.*@", "")
    mistake.raise("cannot download %s (%s); set HF_ENDPOINT to a mirror, fill the cache %s with --download on a "
      .. "machine that has a network, or %s", without_password, reason, hub.cache(), remedy)
  end
  sys.replace(path, function(file, check, partial)
    local ca_file = environment("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
    local fetched, reason, unwritable = require "sys.download"(url, file, ca_file, environment("SSL_CERT_DIR"))
    check(not unwritable, reason)
    if not fetched then fail(reason) end
    check(file:flush())
    -- A proxy's sign-in page must not stay in the cache.
    local is_whole = mistake.catch(safetensors.read, partial, function() return false end)
    if not is_whole then fail("not a whole safetensors file") end
  end)
end

---The path of a model's weights, which are downloaded if they are not in the cache.
---@param name string OWNER/NAME
---@param log train.Log? is told of a download, in place of standard error
---@param remedy string? what else the user can do if it fails
---@return string
function hub.fetch(name, log, remedy)
  if not name:find("^%w[%w_.-]*/%w[%w_.-]*$") then mistake.raise("hf:%s is not of the form hf:OWNER/NAME", name) end
  local folder = ("%s/hub/%s"):format(hub.cache(), name)
  local path = folder .. "/model.safetensors"
  if sys.isFile(path) then return path end

  sys.makeFolder(folder)
  local _ <close> = sys.lock(folder .. "/.lock", true) -- ranks that share the cache wait for one of them
  if not sys.isFile(path) then
    for _, left in ipairs(sys.list(folder)) do -- by a download that was killed
      if left:find(sys.UNFINISHED) then os.remove(folder .. "/" .. left) end
    end
    local endpoint = (environment("HF_ENDPOINT") or "https://huggingface.co"):gsub("/+$", "")
    local news = ("Downloading hf:%s to %s"):format(name, path)
    if log then log:info("%s", news) else io.stderr:write(news, "\n") end
    download(("%s/%s/resolve/main/model.safetensors"):format(endpoint, name), path, remedy or "name a file instead")
  end
  return path
end

return hub
