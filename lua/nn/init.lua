-- The nn library. Each file below defines its classes in this table.
local nn = require "nn.namespace"

require "nn.module"
require "nn.state"
require "nn.containers"
require "nn.layers"
require "nn.spatial"
require "nn.resizing"
require "nn.normalization"
require "nn.activations"
require "nn.criterions"
require "nn.debugging"

return nn
