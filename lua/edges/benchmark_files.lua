-- The benchmark's results as files: the reference's, in its formats, a summary with headings, and the plot.
local mistake = require "nnlua.mistake"
local plot = require "edges.plot"
local sys = require "sys"

local files = {}

local COUNTS = "_ev1.txt"

---What each image's file of counts is called, less its ending. Images may come from several folders.
---@param names string[]
---@return string[]
function files.stems(names)
  local stems, owners = {}, {}
  for index, name in ipairs(names) do
    local stem = tostring(name):gsub("[/%c]", "_"):gsub("^%.", "_")
    if owners[stem] then mistake.raise("the images %s and %s would share %s%s", owners[stem], name, stem, COUNTS) end
    stems[index], owners[stem] = stem, name
  end
  return stems
end

---@param scores edges.Scores
---@return string
function files.summary(scores)
  return ("ODS=%.3f, OIS=%.3f, AP=%.3f, R50=%.3f"):format(scores.ods, scores.ois, scores.ap, scores.r50)
end

---A line for each item.
---@param items any[]
---@param format string
---@param values fun(item: any, index: integer): ...
---@return string
local function lines(items, format, values)
  local text = {}
  for index, item in ipairs(items) do text[index] = format:format(values(item, index)) end
  return table.concat(text)
end

---@param point edges.Point
local function columns(point) return point.threshold, point.recall, point.precision, point.f end

local function one_line(text) return (tostring(text):gsub("%c", " ")) end

---@param scores edges.Scores
---@param label string?
---@return string
local function labelled(scores, label)
  local heading, row = "threshold    recall precision         F", "%9.6f %9.6f %9.6f %9.6f"
  return table.concat {
    label and one_line(label) .. "\n" or "",
    files.summary(scores), "\n",
    ("images: %d, thresholds: %d, maximum distance: %g of the diagonal, suppression: %s\n\n"):format(
      #scores.images, #scores.curve, scores.maxDistance, scores.nms and "yes" or "no"),
    heading, "\n",
    row:format(scores.threshold, scores.recall, scores.precision, scores.ods), "  ODS: one threshold for all images\n",
    ("%19.6f %9.6f %9.6f"):format(scores.oisRecall, scores.oisPrecision, scores.ois),
    "  OIS: each image at its own best\n\n",
    ("AP  %.6f  the area under the precision-recall curve\n"):format(scores.ap),
    ("R50 %.6f  recall at a precision of 0.5\n\n"):format(scores.r50),
    "Each image at its best threshold\nindex ", heading, "  name\n",
    lines(scores.images, "%5d " .. row .. "  %s\n", function(image, index)
      return index, image.threshold, image.recall, image.precision, image.f, one_line(image.name)
    end),
    "\nAll images at each threshold\n", heading, "\n",
    lines(scores.curve, row .. "\n", columns),
  }
end

---Replaces the results in a folder, which is made if it is missing. One rank calls this.
---@param scores edges.Scores
---@param folder string
---@param options {label: string?}? the label heads the summary and the plot
function files.write(scores, folder, options)
  local label, names, written = options and options.label, {}, {}
  local function write(name, text)
    sys.replace(folder .. "/" .. name, text)
    written[name] = true
  end
  sys.makeFolder(folder)

  for index, image in ipairs(scores.images) do names[index] = image.name end
  for index, stem in ipairs(files.stems(names)) do
    write(stem .. COUNTS, lines(scores.counts[index]:totable(), "%10g %10d %10d %10d %10d\n", function(counts, t)
      return scores.curve[t].threshold, table.unpack(counts)
    end))
  end
  write("eval_bdry_thr.txt", lines(scores.curve, "%10g %10g %10g %10g\n", columns))
  write("eval_bdry_img.txt", lines(scores.images, "%10d %10g %10g %10g %10g\n", function(image, index)
    return index, columns(image)
  end))
  write("eval_bdry.txt", ("%10g %10g %10g %10g %10g %10g %10g %10g\n"):format(scores.threshold, scores.recall,
    scores.precision, scores.ods, scores.oisRecall, scores.oisPrecision, scores.ois, scores.ap))
  write("summary.txt", labelled(scores, label))
  write("precision_recall.svg", plot(scores, label))

  -- The reference's tools add up every such file that they find, so those of an earlier run must go.
  for _, name in ipairs(sys.list(folder)) do
    if name:sub(-#COUNTS) == COUNTS and not written[name] then os.remove(folder .. "/" .. name) end
  end
end

return files
