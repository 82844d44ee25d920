"""The map for `ours_imagined`: lifted from a separate, noisy RGB-D pass, never the true scene."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, pose
from focal_ros.geometry.robot import Frame, Stance
from focal_ros.search.identify import Identify
from focal_ros.search.imagination import Imagination
from focal_ros.search.models import Models
from focal_ros.search.settings import SearchConfig
from focal_ros.sim.simulator import free_frames
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.lifting import lift
from focal_ros.splats.render import Renderer, make_renderer

DEPTH_NOISE = 0.002
_POSITION_NOISE_M, _ANGLE_NOISE, _COLOUR_NOISE = 0.002, np.radians(0.1), 3.0


def shoot(renderer: Renderer, eyes: np.ndarray, target: np.ndarray, camera: Pinhole) -> list[Frame]:
    """Teleport a perfect RGB-D camera to each eye."""
    return free_frames(renderer, [look_at(eye, target) for eye in eyes], camera)


def noisy_map(
    renderer: Renderer, eyes: np.ndarray, target: np.ndarray, camera: Pinhole, random: Generator
) -> Renderer:
    """Map the scene from `eyes`, with noise in colour, depth and pose."""
    frames = []
    for frame in shoot(renderer, eyes, target, camera):
        assert frame.depth_m is not None
        turned = Rotation.from_rotvec(random.normal(0, _ANGLE_NOISE, 3)).as_matrix()
        error = pose(turned, random.normal(0, _POSITION_NOISE_M, 3))
        rgb = frame.rgb + _COLOUR_NOISE * random.standard_normal(frame.rgb.shape, np.float32)
        noise = random.standard_normal(frame.depth_m.shape, np.float32)
        depth_m = frame.depth_m * (1 + DEPTH_NOISE * frame.depth_m * noise)
        stance = Stance.floating(frame.stance.T_world_optical @ error)
        frames.append(Frame(frame.stamp_s, rgb.clip(0, 255), depth_m, camera, stance))
    return make_renderer([Placed(lift(frames, target, 0.25))], "cpu")


def imagining(
    models: Models, target: np.ndarray, known_map: Renderer
) -> tuple[Identify, SearchConfig]:
    """Return our policy with a map and only two moves."""
    config = SearchConfig(max_moves=2, deadline_s=600)
    return Identify(models, config, target, Imagination(known_map)), config
