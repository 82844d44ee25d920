"""Writes `report.html`: one file, with no script and no request."""

import base64
import dataclasses
import itertools
from pathlib import Path

import jinja2
import numpy as np
from matplotlib import colormaps, colors, ticker

from focal_ros.corruption_names import CLEAN
from focal_ros.replay.summary import Span, Summary
from focal_ros.search.types import Verdict

_STILL_M = 0.02


@dataclasses.dataclass(frozen=True)
class _Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(float(self.start + share * (self.end - self.start)), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = ticker.MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
        return [(self(v), f"{round(v, 9) + 0:g}") for v in values if self.low <= v <= self.high]


def render(summary: Summary, facts: dict[str, object], of_target: Verdict | None) -> str:
    """Return the page. `facts` is the content of `summary.json`."""
    spans = summary.spans
    low, high = min(span.low for span in spans), max(span.high for span in spans)
    margin = 0.06 * (high - low) + 1e-4
    tints = (colors.to_hex(tint) for tint in itertools.cycle(colormaps["tab10"](np.arange(7))))
    palette = {name: "#c5cad1" if name == CLEAN else next(tints) for name in summary.corruptions}
    length_s = max(summary.duration_s, 1e-3) * (1 + 1 / len(spans))
    ends = [*(span.start_s for span in spans[1:]), length_s]

    def shade(energy: float) -> str:
        share = (energy - low) / (high - low + 1e-9)
        return colors.to_hex(colormaps["viridis_r"](0.05 + 0.95 * share))

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    (best, worst), keys = summary.best_and_worst(), summary.some_keyframes()
    some = f"Keyframes ({len(keys)} of {summary.keyframes})"
    return pages.get_template("report.html").render(
        **facts,
        summary=summary,
        of_target=of_target,
        spans=list(zip(spans, ends, strict=True)),
        x=_Axis(0, length_s, 64, 950),
        y=_Axis(low - margin, high + margin, 230, 10),
        palette=palette,
        shade=shade,
        range=(low, high),
        galleries={"Best frames": best, "Worst frames": worst, some: keys},
        path=_path([span for span in spans if span.position]),
    )


def _path(spans: list[Span]) -> dict[str, object] | None:
    """Lay the positions out from above, with one scale for both axes."""
    xy = np.array([span.position[:2] for span in spans if span.position]).reshape(-1, 2)
    if len(xy) < 2 or np.ptp(xy, axis=0).max() < _STILL_M:
        return None
    size = np.array([560.0, 380.0])
    half = 0.55 * size * (np.ptp(xy, axis=0) / size).max()
    (left, bottom), (right, top) = (xy.min(0) + xy.max(0)) / 2 + np.array([-half, half])
    x, y = _Axis(left, right, 64, 64 + size[0]), _Axis(bottom, top, 10 + size[1], 10)
    points = [(x(a), y(b), span) for (a, b), span in zip(xy, spans, strict=True)]
    return {"x": x, "y": y, "points": points}
