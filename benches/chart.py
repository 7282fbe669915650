"""Draws the README's chart: a dot for each contender at each job, on one logarithmic axis."""

import math
from html import escape

WIDTH, LEFT, RIGHT, ROW = 760, 190, 70, 20
TICKS = {0.01: "10 µs", 0.1: "100 µs", 1: "1 ms", 10: "10 ms", 100: "100 ms", 1000: "1 s", 10_000: "10 s"}
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #59636e } line { stroke: #d1d9e0 } circle { fill: #818b98 }
.title, .ours text { font-weight: 600; fill: #1f2328 } .ours circle { fill: #0969da } rect { fill: #fff }
@media (prefers-color-scheme: dark) {
  text { fill: #9198a1 } line { stroke: #3d444d } .title, .ours text { fill: #f0f6fc }
  .ours circle { fill: #4493f8 } rect { fill: #0d1117 }
}
"""


def position(milliseconds: float) -> float:
    return round(LEFT + (WIDTH - LEFT - RIGHT) * math.log(milliseconds / min(TICKS), max(TICKS) / min(TICKS)), 1)


def draw(panels: dict[str, dict[str, float]]) -> str:
    """`panels` has the median milliseconds of each contender, for each job."""
    parts, y = [], 0
    for title, medians in panels.items():
        y += ROW + 8
        parts.append(f'<text class="title" x="8" y="{y}">{escape(title.replace("`", ""))}</text>')
        top, bottom = y + 6, y + ROW * len(medians) + 6
        parts += [f'<line x1="{position(tick)}" x2="{position(tick)}" y1="{top}" y2="{bottom}"/>' for tick in TICKS]
        for name, median in sorted(medians.items(), key=lambda item: item[1]):
            y, x = y + ROW, position(median)
            kind, figure = "ours" if name.startswith("belljar") else "peer", float(f"{median:.2g}")
            parts.append(
                f'<g class="{kind}"><text x="24" y="{y}">{escape(name)}</text>'
                f'<circle cx="{x}" cy="{y - 4}" r="5"/><text x="{x + 10}" y="{y}">{figure:g} ms</text></g>'
            )
    y += ROW + 4
    parts += [f'<text x="{position(tick)}" y="{y}" text-anchor="middle">{name}</text>' for tick, name in TICKS.items()]
    parts.append(f'<text x="8" y="{y}">Median, log scale</text>')
    start = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 12}" viewBox="0 0 {WIDTH} {y + 12}">'
    return "\n".join([start, f"<style>{STYLE}</style>", '<rect width="100%" height="100%"/>', *parts, "</svg>\n"])
