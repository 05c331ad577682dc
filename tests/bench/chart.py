"""The chart of docs/performance.md."""

from collections.abc import Mapping
from html import escape

from results import Results, number


def chart(results: Results, contenders: Mapping[str, str]) -> str:
    """Bars for the medians, on a ground of its own so that it reads on light and dark pages."""
    panels = {
        "jobs_per_s": "Jobs a second",
        "cpu_us": "CPU a job, µs (less is better)",
        "peak_mb": "Peak MB (less is better)",
    }
    cases = [case for case in contenders if case in results.cases]
    labels, panel, bar, row, top = 250, 230, 160, 28, 44
    width, height = labels + panel * len(panels), top + row * len(cases) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" '
        'font-family="system-ui, sans-serif" font-size="13" fill="#1f2933">',
        "<title>Speed, CPU and memory of penstock and its peers, on the same jobs</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
    ]
    for line, case in enumerate(cases):
        parts.append(f'<text x="{labels - 12}" y="{top + row * line + 14}" text-anchor="end">{contenders[case]}</text>')
    for column, (figure, title) in enumerate(panels.items()):
        left, largest = labels + panel * column, max((results.median(case, figure) for case in cases), default=1)
        parts.append(f'<text x="{left}" y="26" font-weight="600">{escape(title)}</text>')
        for line, case in enumerate(cases):
            value, y = results.median(case, figure), top + row * line
            length, colour = bar * value / largest, "#9aa5b1" if case.startswith("peers/") else "#0b6bcb"
            parts.append(f'<rect x="{left}" y="{y}" width="{length:.1f}" height="18" rx="2" fill="{colour}"/>')
            parts.append(f'<text x="{left + length + 6:.1f}" y="{y + 14}">{number(value)}</text>')
    return "\n".join([*parts, "</svg>\n"])
