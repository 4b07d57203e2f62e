"""The headline figures as bars, in SVG."""

from html import escape

from .report import number
from .sections import analytics, bulk, dbt_runs, queries, readers

# Each is a title, a section, a case and a metric.
PANELS = [
    (
        "A reader's worst wait while dbt rebuilds and indexes 1,000,000 rows (ms)",
        "readers",
        readers.dbt_case(readers.ROWS),
        readers.WAIT,
    ),
    ("dbt run of an analytic project (s)", "analytics", analytics.PLAIN, analytics.ELAPSED),
    ("dbt run of 16 models, on the Redshift stand-in (s)", "dbt", dbt_runs.CASE, dbt_runs.ELAPSED),
    ("Proxy CPU per MB of results (ms)", "bulk", "large SELECT", bulk.CPU),
    ("Proxy CPU per small query, 16 clients (µs)", "small", "simple, 16 clients", queries.CPU),
]

WIDTH, MARGIN, LINE = 600, 16, 22
BAR_LEFT, LONGEST_BAR, BAR_HEIGHT = 170, 370, 14
OURS, OTHERS, INK = "#0b62c4", "#b4bcc6", "#1f2328"


def draw(tables):
    """Leaves out the panels that were not measured."""
    shapes, y = [], MARGIN
    for title, section, case, metric in PANELS:
        if medians := section in tables and tables[section].medians(case, metric):
            shapes += _panel(title, medians, y)
            y += (len(medians) + 1) * LINE + MARGIN
    shapes.append(_text(MARGIN, y, "Medians. Shorter is better."))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + LINE + MARGIN}"'
            f' font-family="sans-serif" font-size="13" fill="{INK}">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _panel(title, medians, y):
    yield _text(MARGIN, y, title, ' font-weight="bold"')
    for route, value in sorted(medians.items(), key=lambda item: item[1]):
        y += LINE
        length = round(LONGEST_BAR * value / max(medians.values()))
        fill = OURS if route.startswith("ddlgate") else OTHERS
        yield _text(BAR_LEFT - 8, y, route, ' text-anchor="end"')
        yield f'<rect x="{BAR_LEFT}" y="{y}" width="{length}" height="{BAR_HEIGHT}" fill="{fill}"/>'
        yield _text(BAR_LEFT + length + 6, y, number(value))


def _text(x, top, words, attributes=""):
    return f'<text x="{x}" y="{top + BAR_HEIGHT - 2}"{attributes}>{escape(words)}</text>'
