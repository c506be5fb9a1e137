"""The small charts of the report, reduced to as many values as a chart can show."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats
from kinlink.view.report.scene import Content

EVEN_ODDS = 0.5
_BARS = 36
_STRETCHES = 300


def lines(
    title: str,
    labels: tuple[str, str],
    series: Mapping[str, tuple[NDArray[Any], Floats]],
    caption: str,
    *,
    top: float | None = None,
) -> Content:
    """Describe lines through x and y values. The y axis includes 0, and ends at ``top`` if that is given."""
    xs, ys = (np.concatenate(each) for each in zip(*series.values(), strict=True))
    return {
        "title": title,
        "caption": caption,
        "xLabel": labels[0],
        "yLabel": labels[1],
        "xRange": [float(xs.min()), float(xs.max())],
        "yRange": [float(ys.min(initial=0)), top or float(ys.max(initial=0))],
        "series": [{"name": name, **_outline(*values)} for name, values in series.items()],
    }


def histogram(title: str, x_label: str, values: NDArray[Any], caption: str, *, step: float = 0.0) -> Content:
    """Describe bars from 0 to the largest value. Values that are multiples of a ``step`` get whole bins."""
    largest = float(values.max()) or 1.0
    edges = np.linspace(0, largest, _BARS + 1)
    if step:
        width = step * np.ceil(largest / step / _BARS)
        edges = np.arange(largest // width + 2) * width - step / 2
    counts = np.histogram(values, edges)[0]
    return {
        "title": title,
        "caption": caption,
        "xLabel": x_label,
        "yLabel": "count",
        "xRange": [float(edges[0]), float(edges[-1])],
        "yRange": [0, int(counts.max())],
        "series": [{"name": "", "xs": edges, "ys": counts}],
    }


def percent(share: float) -> str:
    """Round down, so that 100% means all."""
    return f"{np.floor(1000 * share + 1e-9) / 10:g}%"


def _outline(xs: NDArray[Any], ys: Floats) -> Content:
    """Keep the lowest and highest value of each stretch of a long line, so that one odd frame still shows."""
    if len(xs) > 2 * _STRETCHES:
        stretches = np.array_split(np.arange(len(xs)), _STRETCHES)
        kept = np.unique([(each[ys[each].argmin()], each[ys[each].argmax()]) for each in stretches])
        xs, ys = xs[kept], ys[kept]
    return {"xs": xs.astype(float), "ys": ys}
