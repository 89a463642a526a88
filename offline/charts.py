"""The report's two charts."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ..shared.report import Html
from ..shared.report.charts import ACCENT, MUTED, WARNING, inline, new_chart
from .fitness import Trial
from .scores import Scores

_AS_PERCENT = FuncFormatter(lambda share, _: f"{share * 100:.6g}%")
_MARK = {"marker": "o", "markersize": 8, "color": WARNING, "linestyle": "", "clip_on": False}


def error_by_size(path: Sequence[Trial], chosen: int) -> Html:
    errors = {len(trial.mask): trial.error_rate for trial in path}
    axes = new_chart("features", "error in cross-validation")
    axes.plot(list(errors), list(errors.values()), color=ACCENT, marker=".", clip_on=False)
    if chosen in errors:  # a search that ran out of time may not have come so far
        axes.plot(chosen, errors[chosen], label="chosen", **_MARK)
        axes.legend(frameon=False)
    if 0 < min(errors.values()) < max(errors.values()) / 5:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(0, max(1.1 * max(errors.values()), 0.01))
    axes.set_xlim(0.5, max(errors) + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(_AS_PERCENT)
    return inline(axes, "Error against the number of features")


def trade_off(scores: Scores, baseline: Scores | None) -> Html:
    assert scores.benign is not None
    # A logarithmic axis has no 0, so no false positive is drawn where half of one would be.
    none = min(0.5 / scores.benign.rows, 0.01)
    axes = new_chart("benign flows flagged", "attacks caught")
    for each, label, colour, style in (
        (scores, "chosen features", ACCENT, "-"),
        (baseline, "all features", MUTED, "--"),
    ):
        if each is not None:
            false_positives, detections = each.curve()
            shown = np.maximum(false_positives, none)
            axes.plot(shown, detections, label=label, color=colour, linestyle=style)
    detection = scores.confusion.detection_rate or 0.0
    axes.plot(max(scores.benign.rate, none), detection, label="threshold in use", **_MARK)
    lowest = max(0.0, 1 - max(4 * (1 - detection), 0.02))
    axes.set(xscale="log", xlim=(none, 1), ylim=(lowest, 1 + (1 - lowest) / 40))
    axes.xaxis.set_major_formatter(_AS_PERCENT)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(_AS_PERCENT)
    axes.legend(frameon=False, loc="best")
    return inline(axes, "Detection against false positives as the threshold moves")
