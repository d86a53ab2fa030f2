---@meta image.core

---@class image.core
---@field maxPixels integer
---@field signatureBytes integer enough to tell the formats apart
local core = {}

---Whether a file that starts so is in a format that can be read.
---@param start string
---@return boolean
function core.recognizes(start) end

---@param file string|torch.Tensor
---@param depth integer? the file's own channels if nil
---@param upright boolean whether to apply the EXIF orientation
---@param crop image.Crop?
---@return torch.Tensor? bytes, string? failure
function core.decode(file, depth, upright, crop) end

---@param file string|torch.Tensor
---@param upright boolean
---@return integer? width, integer|string height_or_failure
function core.size(file, upright) end

---@param bytes torch.Tensor
---@param format "jpeg"|"png"
---@param quality integer
---@return string? file, string? failure
function core.encode(bytes, format, quality) end

---@alias image.Filter "antialiased"|"bilinear"|"nearest"|"bicubic"

---@param x torch.Tensor
---@param width integer
---@param height integer
---@param filter image.Filter? antialiased by default
---@return torch.Tensor
function core.scale(x, width, height, filter) end

---@param x torch.Tensor
---@param width integer
---@param height integer
---@param filter image.Filter a warp never antialiases
---@param fill number|number[]|nil nil repeats the edge
---@param ... number the matrix from result to source: two rows of three
---@return torch.Tensor
function core.warp(x, width, height, filter, fill, ...) end

---The rectangle that starts at (left, top), counted from 0. It is 0 where it reaches outside `x`.
---@param x torch.Tensor
---@param left integer
---@param top integer
---@param width integer
---@param height integer
---@return torch.Tensor
function core.reframe(x, left, top, width, height) end

---Mirrors left to right.
---@param x torch.Tensor
---@return torch.Tensor
function core.hflip(x) end

---Mirrors top to bottom.
---@param x torch.Tensor
---@return torch.Tensor
function core.vflip(x) end

---Bytes to floats: (byte / 255 - mean) / std, as torchvision's ToTensor and Normalize.
---@param bytes torch.Tensor
---@param mean number|number[]|nil one for each channel, or one for all; 0 by default
---@param std number|number[]|nil 1 by default
---@return torch.Tensor
function core.normalize(bytes, mean, std) end

---Adds to RGB bytes in OpenCV's 8-bit HSV. The hue wraps, and the other two stop at 0 and 255.
---@param x torch.Tensor
---@param hue integer in units of 2 degrees
---@param saturation integer
---@param value integer
---@return torch.Tensor
function core.shiftHSV(x, hue, saturation, value) end

---Each byte becomes the greatest in a square that starts `size // 2` before it on each axis.
---@param x torch.Tensor
---@param size integer
---@return torch.Tensor
function core.dilate(x, size) end

---Colours, in place, the bytes within `radius` of a segment.
---@param x torch.Tensor
---@param x1 number
---@param y1 number
---@param x2 number
---@param y2 number
---@param radius number
---@param color number|number[]
---@return torch.Tensor x
function core.draw(x, x1, y1, x2, y2, radius, color) end

return core
