-- A page that needs no other file. It is whole without its script, which reloads it and reads out the charts.
local html = require "report.html"

local STYLE = [[
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2128; --faint: #5b6570; --rule: #e1e4e8;
  --right: 26 152 80; --wrong: 215 48 39 }
.c1 { --c: #2467d1 } .c2 { --c: #e07410 } .c3 { --c: #1a9850 } .c4 { --c: #b04bc4 } .c5 { --c: #d73027 }
.c0 { --c: #1699a8 }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151a; --card: #1b2129; --ink: #e4e8ed; --faint: #98a3af; --rule: #2f3742 }
  .c1 { --c: #62a0ff }
}
* { box-sizing: border-box; margin: 0 }
body { max-width: 1200px; margin: auto; padding: clamp(10px, 2.5vw, 28px); background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
h1 { display: inline; margin-right: 10px; font-size: 24px; vertical-align: middle }
h2 { margin: 24px 0 8px; font-size: 17px }
h3 { font-size: 14px }
h2 small, header p, figcaption p, small, dt, .across { color: var(--faint); font-size: 12.5px; font-weight: 400 }
.state { padding: 3px 10px; border-radius: 12px; background: #2467d1; color: #fff; font-size: 12.5px; font-weight: 600 }
.Finished { background: #17803f } .Paused { background: #6b7480 } .Stopped { background: #c62f26 }
.problem { margin-top: 10px; padding: 10px 14px; border-radius: 8px; background: rgb(var(--wrong) / .15) }
.bar { height: 5px; margin-top: 10px; border-radius: 3px; background: var(--rule); overflow: hidden }
.bar div { height: 100%; background: var(--c) }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); gap: 10px; margin-top: 14px }
dd { font-size: 22px; font-weight: 600 } dd small { display: block }
dl div, figure { min-width: 0; padding: 12px 14px; border: 1px solid var(--rule); border-radius: 10px;
  background: var(--card) }
section { display: flex; flex-wrap: wrap; gap: 10px }
figure { flex: 1 1 340px } figcaption { margin-bottom: 8px }
.chart { display: flex; flex-direction: column }
.chart span { display: inline-block; margin-right: 12px; font-size: 12.5px }
.chart span::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 5px;
  border-radius: 50%; background: var(--c) }
.plot { height: 180px; margin-top: auto; padding: 6px 12px 20px 46px }
.square { flex-basis: 320px; max-width: 460px; align-self: start }
.square .plot { height: auto; aspect-ratio: 1; margin-top: 0 }
.plot > svg { display: block; width: 100%; height: 100%; touch-action: pan-y } .plot svg { overflow: visible }
line { stroke: var(--rule) } .cursor { stroke: var(--faint); visibility: hidden }
text { fill: var(--faint); font-size: 11px; text-anchor: middle } .up { text-anchor: end }
polyline { fill: none; stroke: var(--c); stroke-width: 1.8; stroke-linejoin: round; vector-effect: non-scaling-stroke }
polygon { fill: var(--c); opacity: .16 } circle { fill: var(--c) }
.guide { stroke: var(--faint); stroke-width: 1; opacity: .35; stroke-dasharray: 3 3 }
.across { padding-left: 34px; text-align: center }
.gallery { flex: 9 1 560px }
.gallery ul { display: grid; gap: 10px; padding: 0; list-style: none; font-size: 12.5px; line-height: 1.3 }
.gallery li div { display: flex; gap: 3px; align-items: start; margin-bottom: 3px }
.gallery img { flex: 1 1 0; width: 0; height: auto; border-radius: 4px; outline: 1px solid var(--rule) }
.gallery small { display: block; font-size: 11.5px }
.ranks ul { gap: clamp(2px, .6vw, 7px); max-width: 860px; font-size: 11px; text-align: center }
.ranks img { border: clamp(2px, .3vw, 3px) solid transparent; outline: 0 }
.ranks .right img { border-color: rgb(var(--right)) } .ranks .wrong img { border-color: rgb(var(--wrong)) }
table { border-collapse: collapse; font-size: 12.5px }
.list table { width: 100% }
.list td, .list th { padding: 4px 10px 4px 0; border-top: 1px solid var(--rule); text-align: left; vertical-align: top }
.list td { min-width: 6em } .list td:first-child { min-width: 11em }
.matrix { flex: 1 1 auto; max-width: 100% } .matrix div { overflow-x: auto }
.matrix table { margin: auto; font-size: 11.5px; white-space: nowrap }
.matrix th { padding: 0 6px 0 0; font-weight: 400; text-align: right }
.matrix tr:first-child th { padding: 0 0 6px; text-align: center; vertical-align: bottom }
.matrix span { writing-mode: vertical-rl; rotate: 180deg }
.matrix th ~ td { width: 38px; height: 28px; padding: 0 3px; border: 1px solid var(--rule); text-align: center }
td.right { background: rgb(var(--right) / calc(var(--share) * .6)) }
td.wrong { background: rgb(var(--wrong) / calc(var(--share) * .8)) }
details { flex-basis: 100%; min-width: 0 } summary { padding: 6px 0; color: var(--faint); cursor: pointer }
]]

local SCRIPT = [[
for (const chart of document.querySelectorAll(".chart")) {
  const plot = chart.querySelector("svg"), cursor = chart.querySelector(".cursor");
  const across = chart.querySelector(".across"), title = across.textContent;
  const lines = [...chart.querySelectorAll("[data-readings]")].map(entry =>
    ({readings: JSON.parse(entry.dataset.readings), shown: entry.lastChild, usual: entry.lastChild.textContent}));
  const nearest = (line, x) => line.readings.reduce((a, b) => Math.abs(b[0] - x) < Math.abs(a[0] - x) ? b : a);
  plot.onpointermove = plot.onpointerdown = event => {
    const box = plot.getBoundingClientRect();
    const [x, place] = nearest(lines[0], 1000 * (event.clientX - box.left) / box.width);
    for (const line of lines) line.shown.textContent = nearest(line, x)[2];
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x / 10 + "%");
    cursor.style.visibility = "visible";
    across.textContent = place;
  };
  plot.onpointerleave = event => {
    if (event.pointerType == "touch") return;
    for (const line of lines) line.shown.textContent = line.usual;
    cursor.style.visibility = "";
    across.textContent = title;
  };
}
// A run that was killed cannot say so, but the age of its page does.
const live = document.querySelector("[data-written]");
if (live) {
  const minutes = Math.floor((Date.now() / 1000 - live.dataset.written) / 60);
  if (minutes >= 5) live.textContent = `Silent for ${minutes} min: killed, or in a long step`;
  setInterval(() => document.querySelector("details[open], .plot:hover") || String(getSelection()) || location.reload(),
    10000);
}
]]

local TEMPLATE = [[
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>%s</title>
<style>
%s</style>
<body>
%s<script>
%s</script>
]]

local page = {}

---@param heading string
---@param remark string?
---@param figures {markup: report.Markup}[]
---@return report.Markup # nothing if there are no figures
function page.section(heading, remark, figures)
  local parts = {}
  for i, figure in ipairs(figures) do parts[i] = figure.markup end
  if not parts[1] then return html.raw "" end
  return html.format("<h2>%s <small>%s</small></h2>\n<section>\n%s</section>\n", heading, remark, parts)
end

---@param title string
---@param body report.Markup[]
---@return string
function page.whole(title, body) return html.format(TEMPLATE, title, html.raw(STYLE), body, html.raw(SCRIPT)).source end

return page
