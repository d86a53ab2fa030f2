"""Draws a table's ratios as bars, in SVG."""
from xml.sax.saxutils import escape

ROW, TOP, PANEL, FIGURES, LETTER = 26, 62, 250, 60, 7.5  # pixels
INK, BAR, PALE = "#222", "#7aa6d6", "#666"


def text(x, y, words, style=f'fill="{INK}"'):
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def rule(x1, y1, x2, y2, style=f'stroke="{INK}"'):
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" {style}/>'


def panel(left, heading, bars):
    """Each bar is its value, which may be None, and the two ends of its range."""
    scale, bottom = PANEL / max(1, *(high for value, _, high in bars if value)), TOP + ROW * len(bars)
    yield text(left, TOP - 10, heading)
    yield rule(left + scale, TOP, left + scale, bottom + 4, f'stroke="{PALE}" stroke-dasharray="3 3"')
    yield text(left + scale, bottom + 18, "1×", f'fill="{PALE}" text-anchor="middle"')
    for place, (value, low, high) in enumerate(bars):
        y = TOP + ROW * (place + 0.5)
        if value:
            yield f'<rect x="{left:.0f}" y="{y - 8:.0f}" width="{value * scale:.1f}" height="16" fill="{BAR}"/>'
            yield rule(left + low * scale, y, left + high * scale, y)
            yield text(left + max(high, 1) * scale + 6, y + 4, f"{value:.2f}×")


def draw(title, named_ratios):
    names, ratios = zip(*named_ratios)
    panels = {"Speed and its range: longer is better": [(r["speed"], r["low"], r["high"]) for r in ratios],
              "Peak memory: shorter is better": [(r["memory"],) * 3 for r in ratios]}
    panels = {heading: bars for heading, bars in panels.items() if any(value for value, *_ in bars)}
    left = 24 + LETTER * max(map(len, names))
    width = max(left + (PANEL + FIGURES) * len(panels), 24 + LETTER * 1.1 * len(title))
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{TOP + ROW * len(names) + 28}" '
             'font-family="sans-serif" font-size="13">', f"<title>{escape(title)}</title>",
             '<rect width="100%" height="100%" fill="white"/>', text(12, 24, title, f'fill="{INK}" font-weight="bold"')]
    parts += [text(12, TOP + ROW * (place + 0.5) + 4, name) for place, name in enumerate(names)]
    for place, (heading, bars) in enumerate(panels.items()):
        parts += panel(left + (PANEL + FIGURES) * place, heading, bars)
    return "\n".join([*parts, "</svg>\n"])
