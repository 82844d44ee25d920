"""Nearest-frontier exploration and a VLFM-style value map, both with OWL-ViT.

They move between stations along the true shortest ways, and look right round at every station on
or beside their way. So they never collide, are never lost, and pay no distance for looking.
"""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from focal_ros.bench.find.detector import HEADINGS, Panorama
from focal_ros.bench.find.homes import ROBOT, Furnished
from focal_ros.geometry.poses import wrap
from focal_ros.motion.paths import Paths
from focal_ros.rehearsal.episodes import Episode, Trial
from focal_ros.rehearsal.placing import ARRIVED_M
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Outcome

_BESIDE_M, _SAME_M, _NEXT_M, _DEPTH_M = 0.4, 0.4, 2.2, 5.0
_PANORAMA_S = 2 * np.pi / ROBOT.max_joint_speed


@dataclasses.dataclass(frozen=True)
class Thresholds:
    """What a rival is tuned by."""

    explored_m: float
    """Floor counts as explored once it has been in sight from this near."""

    approach: float
    confirm: float
    """The scores at which it drives to a detection, and at which it then says `found`."""

    value_per_m: float = np.inf
    """What the value map trades for a metre. The nearest frontier trades anything."""


_SCORES = (0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3)
GRIDS = {
    name: [
        Thresholds(explored_m, approach, confirm, trade)
        for explored_m, approach, confirm in itertools.product((0, 1.8, 2.5, 4), _SCORES, _SCORES)
        for trade in trades
        if approach <= confirm
    ]
    for name, trades in (("frontier_owl", [np.inf]), ("vlfm_owl", [0, 0.002, 0.008]))
}


class Site:
    """A building's stations, the ways between them, and what is seen from each."""

    def __init__(self, home: Furnished, panoramas: Sequence[Panorama]) -> None:
        self._xy, texts = home.stations, panoramas[0].values
        self._detections = {
            it: np.array([each.detections[it] for each in panoramas]) for it in texts
        }
        self._values = {it: np.array([each.values[it] for each in panoramas]) for it in texts}
        self._ways_m = np.zeros((len(self._xy),) * 2)
        for row, start in zip(self._ways_m, self._xy, strict=True):
            paths = Paths(home.world.map, start, ROBOT.radius_m)
            for index, way in enumerate(map(paths.to, self._xy)):
                row[index] = 1e3 if way is None else np.hypot(*np.diff(way, axis=0).T).sum()
        offsets = self._xy - self._xy[:, None]
        line_m = np.linalg.norm(offsets, axis=2)
        self._sight_m = np.where(self._ways_m < 1.15 * line_m + 0.01, line_m, np.inf)
        off_axis = wrap(np.arctan2(offsets[..., 1], offsets[..., 0])[..., None] - HEADINGS)
        # VLFM trusts the middle of a picture most.
        self._trust = np.cos(np.minimum(abs(off_axis) / np.radians(32.5), 1) * np.pi / 2) ** 2
        self._trust *= (self._sight_m < _DEPTH_M)[..., None]

    def search(self, episode: Episode, tuned: Thresholds) -> Trial:
        """Run one rival."""
        ways_m, text = self._ways_m, episode.text
        here = int(np.linalg.norm(self._xy - episode.start[:2], axis=1).argmin())
        looked, travel_m, rows = [here], 0.0, self._detections[text]
        leads = rows[..., 0] * (rows[..., 0] >= tuned.approach)

        def end(outcome: Outcome, position: np.ndarray | None = None) -> Trial:
            seconds = travel_m / ROBOT.max_speed + len(looked) * _PANORAMA_S
            claimed = None if position is None else tuple(position.tolist())
            return episode.judge(outcome, claimed, travel_m, seconds)

        while travel_m < SearchConfig.max_travel_m:
            if leads[looked].any():
                stop, index = np.unravel_index(leads[looked].argmax(), leads[looked].shape)
                lead = rows[looked[stop], index]
                there = self._nearest(lead[1:], looked[stop], here)
                travel_m, here = travel_m + ways_m[here, there], there
                looked += [there] * (there not in looked)
                same = np.linalg.norm(rows[..., 1:] - lead[1:], axis=2) < _SAME_M
                best = max([lead, *rows[there, same[there]]], key=lambda row: row[0])
                if best[0] >= tuned.confirm:
                    return end(Outcome.FOUND, best[1:])
                leads[looked] *= ~same[looked]
            elif (frontier := self._frontier(text, looked, here, tuned)) is not None:
                start, before_m = here, travel_m
                detour_m = ways_m[start] + ways_m[:, frontier] - ways_m[start, frontier]
                for here in sorted(
                    np.nonzero(detour_m < _BESIDE_M)[0], key=lambda at: ways_m[start, at]
                ):
                    travel_m = before_m + ways_m[start, here]
                    looked += [here] * (here not in looked)
                    if leads[here].any():
                        break
            else:
                return end(Outcome.NOT_FOUND)
        return end(Outcome.UNSURE)

    def _nearest(self, point: np.ndarray, seen_from: int, here: int) -> int:
        """Return the station from which to confirm a detection, on its own side of any wall."""
        apart_m = np.linalg.norm(self._xy - point[:2], axis=1)
        apart_m[self._ways_m[seen_from] > 1.3 * apart_m[seen_from] + 0.5] = np.inf
        return int(np.lexsort((self._ways_m[here], np.maximum(apart_m, ARRIVED_M + 0.3)))[0])

    def _frontier(self, text: str, looked: list[int], here: int, tuned: Thresholds) -> int | None:
        explored = self._sight_m[looked].min(0) <= tuned.explored_m
        left = ~explored & (self._ways_m[here] < 1e3)
        edge = left & (self._ways_m[explored].min(0) < _NEXT_M)
        (open_,) = np.nonzero(edge if edge.any() else left)
        if not len(open_):
            return None
        if np.isinf(tuned.value_per_m):
            return int(open_[self._ways_m[here, open_].argmin()])
        values = self._values[text][looked]
        trust = self._trust[looked][:, open_]
        mean = (np.einsum("lfh,lh->f", trust, values) + 1e-3 * values.mean()) / (
            trust.sum((0, 2)) + 1e-3
        )
        return int(open_[(mean - tuned.value_per_m * self._ways_m[here, open_]).argmax()])
