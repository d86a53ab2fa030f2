-- Torch7 programs ask for this, and are told what to do without it.
return require "torch.gpu" "require 'cutorch'"
