"""Matplotlib charts as inline SVG, small enough that their text can be read on a phone."""

import io

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .html import Html, tag

ACCENT, WARNING, MUTED, GRID = "#1d5fa8", "#b4490f", "#5b6673", "#e3e7ec"


def new_chart(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(4.4, 3.1), layout="constrained").subplots()
    axes.set_xlabel(x_label, color=MUTED)
    axes.set_ylabel(y_label, color=MUTED)
    axes.tick_params(which="both", colors=MUTED, length=0)
    axes.spines[:].set_visible(False)
    axes.grid(color=GRID)
    axes.set_axisbelow(True)
    return axes


def inline(axes: Axes, description: str) -> Html:
    drawing = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    # The salt makes ids repeatable, and different for each chart of a page.
    with matplotlib.rc_context({"svg.hashsalt": description, "svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg", transparent=True, metadata=no_metadata)
    _, start, rest = drawing.getvalue().partition("<svg")
    return tag("div", Html(start + rest), class_="chart", role="img", aria_label=description)
