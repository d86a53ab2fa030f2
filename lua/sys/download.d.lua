---@meta sys.download

---Writes what is at a URL to an open file, following redirects.
---@param url string
---@param file file*
---@param ca_file string? certificates to trust in place of the system's
---@param ca_folder string? a folder of them
---@return boolean ok
---@return string? reason
local function download(url, file, ca_file, ca_folder) end

return download
