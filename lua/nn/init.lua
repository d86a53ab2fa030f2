-- Layers, containers and losses. Each file below defines its classes in this table.
local nn = require "nn.namespace"

require "nn.module"
require "nn.state"
require "nn.housekeeping"
require "nn.containers"
require "nn.layers"
require "nn.spatial"
require "nn.resizing"
require "nn.normalization"
require "nn.activations"
require "nn.criterions"
require "nn.debugging"

require "torch.lazy" (nn, {
  ["nn.branches"] = [[Parallel DepthConcat MapTable Bottle SplitTable NarrowTable FlattenTable DotProduct CosineDistance
    PairwiseDistance MM]],
  ["nn.contrast"] = [[Normalize SpatialLPPooling SpatialCrossMapLRN SpatialSubtractiveNormalization
    SpatialDivisiveNormalization SpatialContrastiveNormalization]],
  ["nn.graph"] = "gModule",
  ["nn.learnt"] = [[CAdd Add CMul Mul LookupTable Bilinear TemporalConvolution TemporalMaxPooling SpatialConvolutionMM
    SpatialConvolutionMap SpatialFullConvolutionMap tables]],
  ["nn.losses"] = [[BCECriterion MultiLabelSoftMarginCriterion SmoothL1Criterion DistKLDivCriterion SoftMarginCriterion
    MarginCriterion HingeEmbeddingCriterion CosineEmbeddingCriterion MarginRankingCriterion MultiMarginCriterion L1Cost
    SpatialClassNLLCriterion MultiCriterion ParallelCriterion]],
  ["nn.pointwise"] = [[Abs Square Sqrt Exp Log SoftSign LogSigmoid TanhShrink GELU SiLU SoftMin Contiguous
    SpatialSoftMax SpatialLogSoftMax Clamp Threshold ELU PReLU HardShrink SoftShrink Power MulConstant AddConstant Copy
    SpatialDropout]],
  ["nn.slicing"] = [[Select Narrow Index Squeeze Unsqueeze Transpose Replicate Padding SpatialZeroPadding
    SpatialReplicationPadding SpatialReflectionPadding SpatialUpSamplingNearest PixelShuffle Sum Mean Max Min]],
  ["nn.tutorial"] = "StochasticGradient Jacobian",
})

return nn
