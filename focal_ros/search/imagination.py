"""Renders candidate views from a splat map, or from the RGB-D frames so far, without moving."""

import dataclasses
import math

import cv2
import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at
from focal_ros.geometry.robot import Frame
from focal_ros.runtime.device import Device
from focal_ros.search.sighting import ZOOM, Sighting, crop, sight
from focal_ros.sim.simulator import BACKGROUND, free_frames
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.lifting import lift
from focal_ros.splats.render import Renderer, make_renderer

_SIDE_PX, _CROP_PX = 160, 224
_MOST_FRAMES = 8
_KNOWN_ANGLE = np.radians(40)
_MOST_UNSEEN = 0.35
_MISMATCH_M, _SAME_PLACE_M = 0.06, 0.03


def load_map(imagine: str, device: Device) -> Renderer | None:
    """Load any map that `imagine` names, and compile the renderer, which no goal has time for."""
    if not imagine:
        return None
    from focal_ros.sim.settings import WorldConfig
    from focal_ros.sim.world import load_parts

    parts = [] if imagine == "seen" else load_parts(WorldConfig(scene=imagine)).parts
    renderer = make_renderer(parts, device)
    free_frames(renderer, [np.eye(4)], Pinhole.centred(32, 32, 32))
    return None if imagine == "seen" else renderer


class Imagination:
    """Imagined views only steer the search; they are never evidence for the answer."""

    def __init__(self, known_map: Renderer | None, device: Device = "auto") -> None:
        """Without a map, the frames given to `learn` become one."""
        self._renderer, self._own, self._device = known_map, known_map is None, device
        self._frames: list[Frame] = []
        self.version = 0
        """Changes whenever earlier imagined views stop holding."""

    def learn(self, frame: Frame, seen: Sighting, target: np.ndarray) -> None:
        """Extend our own map with a frame, or give up a map that the frame contradicts."""
        if frame.depth_m is None:
            return
        if self._own:
            eye = frame.stance.eye
            others = [f for f in self._frames if np.linalg.norm(f.stance.eye - eye) > _SAME_PLACE_M]
            self._frames = [*others[1 - _MOST_FRAMES :], _thinned(frame, _CROP_PX / seen.box[2])]
            self._renderer, self.version = None, self.version + 1
        elif self._renderer and seen.centre is not None:
            (imagined,) = free_frames(self._renderer, [frame.stance.T_world_optical], frame.camera)
            expected = sight(imagined, target, seen.radius_m)
            moved_m = np.inf if expected.centre is None else math.dist(expected.centre, seen.centre)
            slack_m = _MISMATCH_M + 0.3 * seen.radius_m
            if moved_m > slack_m or abs(expected.radius_m - seen.radius_m) > slack_m:
                self._renderer, self.version = None, self.version + 1

    def crops(
        self, eyes: np.ndarray, target: np.ndarray, radius_m: float
    ) -> list[tuple[np.ndarray, Frame, Sighting]]:
        """Return a crop, its frame and its sighting for each eye whose view the map shows."""
        known = np.ones(len(eyes), bool)
        if self._own and self._frames:
            if not self._renderer:
                lifted = Placed(lift(self._frames, target, 2 * radius_m))
                self._renderer = make_renderer([lifted], self._device)
            # From far round, a lifted surface shows its own back instead of the unseen side.
            sides = eyes - target, np.array([frame.stance.eye for frame in self._frames]) - target
            wanted, seen = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in sides)
            known = (wanted @ seen.T).max(1) > np.cos(_KNOWN_ANGLE)
        if not self._renderer:
            return []
        found = []
        for eye in eyes[known]:
            focal_px = _SIDE_PX * float(np.linalg.norm(eye - target)) / max(5 * radius_m, 0.5)
            camera = Pinhole.centred(_SIDE_PX, _SIDE_PX, focal_px)
            (frame,) = free_frames(self._renderer, [look_at(eye, target)], camera)
            sighting = sight(frame, target, radius_m)
            assert frame.depth_m is not None
            unseen = crop(np.isnan(frame.depth_m).astype(np.uint8), sighting.box, 0.3).mean()
            if sighting.centre is not None or unseen < _MOST_UNSEEN:
                found.append((self._zoomed(frame, sighting), frame, sighting))
        return found

    def _zoomed(self, frame: Frame, seen: Sighting) -> np.ndarray:
        """Render the crop anew, at the recogniser's resolution."""
        assert self._renderer
        (column, row, side), camera = seen.box, frame.camera
        # The box has a margin of two pixels, which are coarser here than in a real frame.
        zoom, middle = _CROP_PX / (ZOOM * (side - 1.5)), (_CROP_PX - 1) / 2
        cx, cy = middle + zoom * (camera.cx - column), middle + zoom * (camera.cy - row)
        close = Pinhole(_CROP_PX, _CROP_PX, zoom * camera.fx, zoom * camera.fy, cx, cy)
        return self._renderer.picture(frame.stance.T_world_optical, close, BACKGROUND)


def _thinned(frame: Frame, scale: float) -> Frame:
    """Drop the detail that no imagined crop would show."""
    if scale >= 1 or frame.depth_m is None:
        return frame
    size = (round(scale * frame.camera.width), round(scale * frame.camera.height))
    rgb = cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA)
    depth_m = cv2.resize(frame.depth_m, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return dataclasses.replace(frame, rgb=rgb, depth_m=depth_m, camera=frame.camera.resized(*size))
