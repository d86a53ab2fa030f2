-- What the report and the preview show of a classifier: which classes it confuses, and its worst mistakes.
local image = require "image"
local report = require "report"
local samples = require "classify.samples"
local score = require "classify.score"
local torch = require "torch"
local transforms = require "classify.transforms"

local pictures = {}

local MATRIX_CLASSES, PAIRS, MISTAKES = 20, 10, 18

---@alias classify.Verdicts torch.Tensor a row for each image: its likeliest label, and that one's probability. Zeros
---stand for one that was left out
---@alias classify.Confusion {label: integer, guess: integer, count: integer}

---Zeros, so that the ranks' verdicts can be summed.
---@param images integer
---@return classify.Verdicts
function pictures.verdicts(images) return torch.DoubleTensor(images, 2) end

---@param verdicts classify.Verdicts
---@param numbers integer[] of the batch's images
---@param logits torch.Tensor
function pictures.judge(verdicts, numbers, logits)
  local rows, _, guesses = torch.DoubleTensor(#numbers, 2), logits:topk(1, 2, true)
  rows:narrow(2, 1, 1):copy(guesses)
  rows:narrow(2, 2, 1):copy(logits:softmax(2):gather(2, guesses))
  verdicts:indexAdd(1, torch.LongTensor(numbers), rows)
end

---Only the pairs that occur are counted, so many classes cost nothing.
---@param labels integer[]
---@param guesses integer[]
---@return classify.Confusion[] # the commonest first
local function count_pairs(labels, guesses)
  local list, by_key = {}, {}
  for i, label in ipairs(labels) do
    local key = label << 32 | guesses[i]
    if not by_key[key] and guesses[i] > 0 then
      by_key[key] = { label = label, guess = guesses[i], count = 0 }
      list[#list + 1] = by_key[key]
    end
    if by_key[key] then by_key[key].count = by_key[key].count + 1 end
  end
  table.sort(list, function(a, b)
    if a.count ~= b.count then return a.count > b.count end
    return a.label << 32 | a.guess < b.label << 32 | b.guess
  end)
  return list
end

---All the labels if they are few, and otherwise those of the commonest mistakes.
---@param mistakes classify.Confusion[]
---@param classes integer
---@return integer[] labels
---@return table<integer, integer> places of each among them
local function matrix_labels(mistakes, classes)
  local labels, places = {}, {}
  local function add(label)
    if places[label] or label > classes or #labels == MATRIX_CLASSES then return end
    labels[#labels + 1], places[label] = label, #labels + 1
  end
  for _, pair in ipairs(classes > MATRIX_CLASSES and mistakes or {}) do
    add(pair.label)
    add(pair.guess)
  end
  for label = 1, math.min(classes, MATRIX_CLASSES) do add(label) end
  return labels, places
end

---@param confusions classify.Confusion[]
---@param mistakes classify.Confusion[]
---@param names string[]
---@return report.Figure
local function matrix(confusions, mistakes, names)
  local labels, places = matrix_labels(mistakes, #names)
  local rows, columns, counts = {}, {}, {}
  for i, label in ipairs(labels) do rows[i], columns[i], counts[i] = names[label], names[label], {} end
  for _, pair in ipairs(confusions) do
    local row, column = counts[places[pair.label]], places[pair.guess] or #labels + 1
    if row then row[column], columns[column] = (row[column] or 0) + pair.count, columns[column] or "(any other)" end
  end
  for _, row in ipairs(counts) do
    for column = 1, #columns do row[column] = row[column] or 0 end
  end
  local part = #labels < #names and ("The %d most confused of %d classes. "):format(#labels, #names) or ""
  local note = part .. "A row is the label, and a column the guess."
  return report.matrix { title = "Confusion matrix", note = note, rows = rows, columns = columns, counts = counts }
end

---@param labels integer[]
---@param guesses integer[]
---@param chances number[]
---@return integer[] # the wrong images that the model was surest of
local function worst(labels, guesses, chances)
  local wrong = {}
  for i, label in ipairs(labels) do wrong[#wrong + 1] = guesses[i] ~= label and chances[i] > 0 and i or nil end
  table.sort(wrong, function(a, b) return chances[a] > chances[b] or chances[a] == chances[b] and a < b end)
  return table.move(wrong, 1, MISTAKES, 1, {})
end

---@param cfg classify.Preprocessing
---@param set classify.Samples
---@param classes classify.Classes
---@param verdicts classify.Verdicts
---@return report.Figure[]
function pictures.results(cfg, set, classes, verdicts)
  local names, labels = classes.titles or classes, set.rows:column("label"):totable()
  local guesses, chances = verdicts:select(2, 1):long():totable(), verdicts:select(2, 2):totable()
  local function name_of(label) return score.title(classes, label) end

  local confusions, mistakes, commonest, tiles = count_pairs(labels, guesses), {}, {}, {}
  for _, pair in ipairs(confusions) do mistakes[#mistakes + 1] = pair.label ~= pair.guess and pair or nil end
  local figures = { matrix(confusions, mistakes, names) }
  if not mistakes[1] then return figures end

  for i, pair in ipairs(table.move(mistakes, 1, PAIRS, 1, {})) do
    commonest[i] = { name_of(pair.label), name_of(pair.guess), pair.count }
  end
  if #names > MATRIX_CLASSES then
    figures[2] = report.table { title = "Commonest mistakes", heads = { "label", "guess", "images" }, rows = commonest }
  end
  for i, number in ipairs(worst(labels, guesses, chances)) do
    local path = samples.path(set, set.rows[number])
    tiles[i] = {
      image.denormalize(transforms.evaluation(cfg)(path), cfg.mean, cfg.std),
      caption = name_of(labels[number]),
      detail = ("%.0f%% %s"):format(100 * chances[number], name_of(guesses[number])),
      source = path,
    }
  end
  local note = "Where the model was surest and wrong: the label, and then its guess. Mislabelled images gather here."
  figures[#figures + 1] = report.gallery { title = "Worst mistakes", note = note, tiles = tiles }
  return figures
end

---@param cfg table
---@param classes string[]
---@return train.Preview
function pictures.preview(cfg, classes)
  return {
    note = "Each is augmented, and has its label under it." .. (cfg.mixup > 0 and " Mixup comes after this." or ""),
    tile = function(x, label) return { image.denormalize(x, cfg.mean, cfg.std), caption = classes[label] } end,
  }
end

return pictures
