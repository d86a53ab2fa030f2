-- What report.html says of a run, from top to bottom.
local dist = require "dist"
local html = require "report.html"
local launch = require "train.launch"
local nested = require "nn.nested"
local page = require "report.page"
local report = require "report"
local sys = require "sys"
local torch = require "torch"
local values = require "train.values"

local TITLES = { lr = "Learning rate", seconds = "Seconds per step", loss_scale = "Loss scale" }
local MOST_SCORE_CARDS = 3

---@param seconds number
---@return string
local function duration(seconds)
  local whole = math.floor(seconds + 0.5)
  if whole < 100 then return ("%.3g s"):format(seconds) end
  if whole < 3600 then return ("%d min %d s"):format(whole // 60, whole % 60) end
  return ("%d h %d min"):format(whole // 3600, whole // 60 % 60)
end

---The scores to put forward: those that the recipe names, or else all.
---@param run train.Run
---@param monitor train.Monitor
---@return string[]
local function headline(run, monitor)
  local names = {}
  for _, name in ipairs(run.options.recipe.scores or nested.keys(monitor.scores)) do
    names[#names + 1] = monitor.scores[name] and name
  end
  return names
end

---@param run train.Run
---@param monitor train.Monitor
---@return report.Markup
local function header(run, monitor)
  local live = monitor.state == "Training" and html.format(' data-written="%d"', os.time())
  local place, bar = "", nil
  if run.parts then
    local epoch = run.last_epoch and ("epoch %d of %d, "):format(math.min(run.epoch, run.last_epoch), run.last_epoch)
    local left = monitor.state == "Finished" and 0 or run:stepsLeft()
    place = ("%sstep %s · "):format(epoch or "", html.number(run.step))
    bar = left and html.format('<div class="bar c1"><div style="width:%.1f%%"></div></div>',
      100 * run.step / math.max(1, run.step + left))
  end
  return html.format('<header><h1>%s</h1><span class="state %s"%s>%s</span><p>%s · %s%s</p>%s</header>\n%s',
    run.options.recipe.name, monitor.state, live, monitor.state, run.folder.path, place, os.date "%Y-%m-%d %H:%M:%S %Z",
    bar, monitor.problem and html.format('<p class="problem">%s</p>\n', monitor.problem))
end

---@param run train.Run
---@param monitor train.Monitor
---@return report.Markup
local function cards(run, monitor)
  local list, loss, seconds = {}, monitor.steps.loss, monitor.steps.seconds
  local function add(name, value, remark)
    list[#list + 1] = html.format("<div><dt>%s</dt><dd>%s<small>%s</small></dd></div>\n", name, value, remark)
  end
  for i, name in ipairs(headline(run, monitor)) do
    local score = monitor.scores[name]
    local best = run.parts and run.options.recipe.scores
      and (score.latest == score.highest and "the best so far"
        or ("best %s, at step %s"):format(html.number(score.highest), html.number(score.highest_step)))
    if i <= MOST_SCORE_CARDS then add(name, html.number(score.latest), best) end
  end
  if loss then add("loss", html.number(loss.latest), "at the latest step") end
  if monitor.seconds.count > 0 then
    local waiting = ("%.0f%% waiting for data"):format(100 * monitor.waits.mean / monitor.seconds.mean)
    add("samples a second", html.number(monitor.samples.mean / monitor.seconds.mean), waiting)
  end
  if seconds then
    local left = monitor.state ~= "Finished" and monitor.seconds.count > 0 and run:stepsLeft()
    add("time in steps", duration(seconds.sum), left and duration(left * monitor.seconds.mean) .. " left")
  end
  return html.format("<dl>\n%s</dl>\n", list)
end

---The losses share a chart, as do the scores that the recipe names. Anything else has its own.
---@param run train.Run
---@param monitor train.Monitor
---@return report.Figure[]
local function curves(run, monitor)
  local charts, by_title = {}, {}
  local function add(title, name, series)
    if not series then return end
    if not by_title[title] then
      by_title[title] = { title = title, across = "step", x = { 0, math.max(run.step, 5) }, lines = {} }
      charts[#charts + 1] = by_title[title]
    end
    table.insert(by_title[title].lines, { name = name, series = series, value = series.latest })
  end
  local function title_of(name)
    return name:find("loss$") and "Loss" or name:find("^accuracy") and "Training accuracy" or TITLES[name] or name
  end
  add("Loss", "loss", monitor.steps.loss)
  for _, name in ipairs(run.options.recipe.scores or {}) do add("Scores", name, monitor.scores[name]) end
  for _, name in ipairs(nested.keys(monitor.scores)) do
    if name:find("loss$") or not run.options.recipe.scores then add(title_of(name), name, monitor.scores[name]) end
  end
  for _, name in ipairs(nested.keys(monitor.steps)) do
    if name ~= "loss" then add(title_of(name), name, monitor.steps[name]) end
  end
  local figures = {}
  for i, chart in ipairs(charts) do
    chart.falls = chart.title == "Loss"
    for _, line in ipairs(chart.lines) do line.points = line.series:points() end
    figures[i], chart.lines = report.chart(chart), nil -- one chart's points are held at a time
  end
  return figures
end

---@param run train.Run
---@param monitor train.Monitor
---@return report.Figure[]
local function details(run, monitor)
  local options, info, changed, all, scores = run.options, torch.info(), {}, {}, {}
  local settings, usual = options.schema:flatten(options.config), options.schema:defaults()
  options.schema:merge(usual, not options.flags.config_file and options.recipe.preset or {})
  for i, key in ipairs(options.schema.list) do
    all[i] = { key[1], values.format(settings[key[1]]) }
    changed[#changed + 1] = all[i][2] ~= values.format(usual[key[1]]) and all[i] or nil
  end
  for i, name in ipairs(nested.keys(monitor.scores)) do scores[i] = { name, monitor.scores[name].latest } end
  local facts = {
    { "command", launch.command(options, dist.world:size(), options.words) },
    { "program", ("nnlua %s, %s kernels"):format(info.version, info.kernels) },
    { "processors", monitor.layout },
    { "peak memory", ("%d MB"):format(sys.peakMemory() // 1000000) },
    run.batching and { "samples in a step", run.batching.size },
  }
  local figures = { report.table { title = "Run", rows = facts } }
  figures[#figures + 1] = changed[1] and report.table { title = "Settings other than the defaults", rows = changed }
  figures[#figures + 1] = scores[1] and report.table { title = "Latest evaluation", rows = scores }
  local folded = report.table { title = "Every setting", rows = all }
  folded.markup = html.format("<details><summary>All %d settings</summary>%s</details>", #all, folded.markup)
  figures[#figures + 1] = folded
  return figures
end

---@param run train.Run
---@param monitor train.Monitor
---@return string
return function(run, monitor)
  return page.whole(("%s · %s"):format(run.folder.path:match("[^/]*$"), run.options.recipe.name), {
    header(run, monitor),
    cards(run, monitor),
    page.section("Curves", nil, run.parts and curves(run, monitor) or {}),
    monitor.pictures,
    page.section("Details", nil, details(run, monitor)),
  })
end
