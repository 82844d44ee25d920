"""What the page draws over the scene, and the legend that explains it."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import viser

from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.poses import quat_xyzw
from focal_ros.geometry.robot import Stance
from focal_ros.memory.records import Record
from focal_ros.search.types import Answer, Goal

Colour = tuple[int, int, int]

_ROBOT, _PATH, _TARGET = (35, 40, 55), (125, 60, 230), (235, 30, 170)
_FOUND, _UNSURE, _REMEMBERED = (0, 200, 70), (255, 215, 0), (0, 200, 215)
_SEARCHED, _UNSEARCHED = (30, 110, 235), (255, 110, 0)
_GOOD_VIEW, _POOR_VIEW = (25, 191, 76), (229, 38, 25)
LEGEND = {
    "Robot and camera": ("■", _ROBOT),
    "Path": ("━", _PATH),
    "Target": ("○", _TARGET),
    "Remembered": ("□", _REMEMBERED),
    "Found": ("□", _FOUND),
    "Not sure": ("□", _UNSURE),
    "Searched": ("◆", _SEARCHED),
    "Not searched": ("◆", _UNSEARCHED),
    "Promising view": ("●", _GOOD_VIEW),
    "Poor view": ("●", _POOR_VIEW),
}

_LIFT_M = 0.13
"""What lies on the floor is drawn this high, above the haze of a captured one."""

_STRIDE_M, _LEAST_BOX_M, _MOST_LABEL = 0.1, 0.12, 40
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_EDGES = np.array([ab for ab in itertools.combinations(_CORNERS, 2) if sum(ab[0] != ab[1]) == 1])
_RING = [
    (0.25 * math.cos(turn), 0.25 * math.sin(turn), 0.1) for turn in np.linspace(0, math.tau, 25)
]
_PIN = np.array([*itertools.pairwise(_RING), ((0, 0, 0), (0, 0, 0.4))])


class Marks:
    """Each method replaces what it drew before."""

    def __init__(self, scene: viser.SceneApi, radius_m: float) -> None:
        self._scene, self._path = scene, list[np.ndarray]()
        self._base = scene.add_box("/robot", _ROBOT, (1.6 * radius_m, 1.4 * radius_m, 0.25))
        self._camera = scene.add_camera_frustum("/camera", 0.9, 4 / 3, scale=0.2, color=_ROBOT)
        self._base.visible = self._camera.visible = False
        self._drawn: dict[str, viser.SceneNodeHandle] = {}
        self._cells = np.empty((0, 0), np.int8)
        self._answers: tuple[Sequence[Answer], bool] = ((), False)

    def clear(self) -> None:
        """Remove the last search."""
        self._path = self._path[-1:]
        self._remove("/path")
        self.show_target(None)
        self.show_coverage(None)
        self.show_answers([])
        self.show_candidates(*np.empty((3, 0, 3)))

    def show_robot(self, stance: Stance) -> None:
        """Move the robot, and lengthen its path. A free camera has no base."""
        flies = bool(np.allclose(stance.T_world_base[:3, 3], stance.eye))
        self._base.visible, self._camera.visible = not flies, True
        for handle, T, lift_m in (
            (self._base, stance.T_world_base, 0.125),
            (self._camera, stance.T_world_optical, 0),
        ):
            handle.position, handle.wxyz = T[:3, 3] + (0, 0, lift_m), np.roll(quat_xyzw(T), 1)
        here = stance.eye if flies else np.array([*stance.xy, _LIFT_M + 0.02])
        if not self._path or math.dist(here, self._path[-1]) > _STRIDE_M:
            self._path.append(here)
            self._lines("/path", np.array(list(itertools.pairwise(self._path))), _PATH, 4)

    def show_target(self, goal: Goal | None) -> None:
        """Ring the point that a goal asks about, or outline its region."""
        ends = _PIN + goal.target if goal and goal.target else _PIN[:0]
        if goal and goal.region:
            corners = [(x, y, _LIFT_M) for x, y in goal.region.corners]
            ends = np.stack([corners, np.roll(corners, 1, 0)], 1)
        self._lines("/target", ends, _TARGET, 4)

    def show_candidates(self, tails: np.ndarray, tips: np.ndarray, colours: np.ndarray) -> None:
        """Show the views that the robot chooses among; `colours` are RGB from 0 to 1."""
        rgb = (255 * colours).astype(np.uint8)
        self._remove("/candidates")
        self._lines("/gazes", np.stack([tails, tips], 1), np.stack([rgb, rgb], 1), 1.5)
        if len(tails):
            self._drawn["/candidates"] = self._scene.add_point_cloud(
                "/candidates",
                tails,
                rgb,
                point_size=0.06,
                point_shape="circle",
                precision="float32",
            )

    def show_coverage(self, grid: OccupancyGrid | None) -> None:
        """Dot the floor, by whether a find has searched it."""
        if not grid:
            self._remove("/coverage")
        elif "/coverage" not in self._drawn or not np.array_equal(grid.cells, self._cells):
            self._cells, known = grid.cells, np.nonzero(grid.cells >= 0)
            self._drawn["/coverage"] = self._scene.add_point_cloud(
                "/coverage",
                np.pad(grid.centre(*known), ((0, 0), (0, 1)), constant_values=_LIFT_M),
                np.array([_SEARCHED, _UNSEARCHED], np.uint8)[1 * grid.occupied[known]],
                point_size=0.25 * grid.resolution_m,
                point_shape="diamond",
                point_shading="flat",
                precision="float32",
            )

    def show_answers(self, answers: Sequence[Answer], found: bool = False) -> None:
        """Box and name those that have a position."""
        answers = [each for each in answers if each.position]
        if (answers, found) != self._answers:
            self._answers = answers, found
            self._boxes("/answers", answers, _FOUND if found else _UNSURE, 4)
            self._labels(answers)

    def show_remembered(self, records: Sequence[Record]) -> None:
        """Box the things that are remembered."""
        self._boxes("/remembered", records, _REMEMBERED, 1.5)

    def show_chosen(self, records: Sequence[Record]) -> None:
        """Make some of those stand out."""
        self._boxes("/chosen", records, _REMEMBERED, 4)

    def _boxes(
        self, name: str, things: Sequence[Answer | Record], colour: Colour, width_px: float
    ) -> None:
        edges = [_EDGES * _size(each) + each.position for each in things]
        self._lines(name, np.reshape(edges, (-1, 2, 3)), colour, width_px)

    def _labels(self, answers: Sequence[Answer]) -> None:
        for name in [name for name in self._drawn if name.startswith("/label")]:
            self._remove(name)
        for number, answer in enumerate(answers):
            top = answer.position + _size(answer) * (0, 0, 0.5) + (0, 0, 0.3)
            text = (
                str(answer) if len(str(answer)) <= _MOST_LABEL else f"…{str(answer)[-_MOST_LABEL:]}"
            )
            name = f"/label{number}"
            self._drawn[name] = self._scene.add_label(
                name, text, position=top, anchor="bottom-center"
            )

    def _lines(
        self, name: str, ends: np.ndarray, colours: np.ndarray | Colour, width_px: float
    ) -> None:
        if not len(ends):
            self._remove(name)
            return
        self._drawn[name] = self._scene.add_line_segments(
            name, ends, colours, thickness=width_px, thickness_units="screen"
        )

    def _remove(self, name: str) -> None:
        if handle := self._drawn.pop(name, None):
            handle.remove()


def _size(thing: Answer | Record) -> np.ndarray:
    """A box is a little larger than its thing, so that the thing does not hide it."""
    return np.asarray(np.maximum(np.add(thing.size or (0, 0, 0), 0.05), _LEAST_BOX_M))
