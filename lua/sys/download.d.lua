---@meta sys.download

---Writes what is at a URL to an open file, following redirects, but none from HTTPS to anything else.
---@param url string
---@param file file*
---@param ca_file string? certificates to trust in place of the system's
---@param ca_folder string? a folder of them
---@return boolean ok
---@return string? reason
---@return boolean? unwritable whether the fault lay with the file
local function download(url, file, ca_file, ca_folder) end

return download
