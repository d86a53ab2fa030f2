-- Finding people with a trained network, and writing drawings of them.
local decode = require "pose.decode"
local drawing = require "pose.drawing"
local image = require "image"
local input = require "pose.input"
local paths = require "data.paths"
local score = require "pose.score"
local sys = require "sys"
local torch = require "torch"

local detect = {}

---Makes a function from an image's RGB bytes to its results. Given a path, that also draws the people there.
---@param cfg table
---@param model pose.OpenPose
---@param skeleton pose.Skeleton
---@return fun(pixels: torch.Tensor, image_id: integer, path: string?): pose.Result[]
function detect.finder(cfg, model, skeleton)
  local settings = input.settings(cfg)
  local function last_stage(images) return table.unpack(model:forward(images)[model.stages]) end
  model:evaluate()
  return function(pixels, image_id, path)
    local people, results = decode.people(settings, skeleton, pixels, last_stage), {}
    for i, person in ipairs(people) do
      results[i] = score.result(skeleton, image_id, torch.tensor(person.joints, "double"), person.score)
    end
    if path then
      sys.makeFolder(sys.parent(path))
      image.save(path, drawing.people(pixels, skeleton, people))
    end
    return results
  end
end

---Where results and drawings go: `name` in the run folder, or outside training `output_img_path`.
---@param run train.Run
---@param name string
---@return string
function detect.outputFolder(run, name)
  local named, own = paths.bare(run.options.config.output_img_path), run.path or run:open()
  return not run.options.training and named ~= "" and named or own .. "/" .. name
end

return detect
