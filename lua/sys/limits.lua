-- The most that a file may ask for. docs/limits.md lists these; src/image/codec.h has the limits on an image's pixels.
local MB = 1 << 20

local limits = {
  rank = 8, -- a tensor's dimensions
  elements = 1 << 40, -- in one tensor
  repeatedElements = 1 << 24, -- in a view that is larger than its storage
  headerBytes = 100000000, -- of safetensors, which is the format's own limit
  nesting = 200,
  torch7Nesting = 20000, -- nngraph's nodes hold one another, so a graph is as deep as it is long
  pickleSteps = 1500000, -- a number is one, and a tensor about sixty
  repeats = 1 << 19, -- of values that a file names again and again, beyond a few for each that it holds
  zipBytes = 256 * MB, zipRatio = 100, -- a zip file unpacks to at most so many bytes, and so many times its size
  zipTextBytes = 1 * MB, zipTextRatio = 20, -- the same for its pickle, of which a byte costs far more
  matBytes = 256 * MB, -- of a MAT-file: as it is, unpacked, and as numbers
  matArrays = 50000,
  imageBytes = 1024 * MB,
}

return limits
