"""A live page on localhost: the scene, the robot, its camera and the candidate views."""

import contextlib
import html
import io
import math
from collections.abc import Callable

import numpy as np
import viser

from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, quat_xyzw, transform
from focal_ros.geometry.robot import Point, RobotConfig, Stance
from focal_ros.sim.settings import ViewerConfig
from focal_ros.sim.world import World
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.render import make_renderer
from focal_ros.splats.surfaces import world_covariances

_MOST_GAUSSIANS = 600_000
_CUT_M = 1.9
"""In a room, everything higher is left out, so that one can look in from above."""


class Viewer:
    """`on_goal(target, text)` is called, on another thread, for a click or a typed text."""

    def __init__(
        self,
        world: World,
        robot: RobotConfig,
        config: ViewerConfig,
        on_goal: Callable[[Point | None, str], None],
    ) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self._server = server = viser.ViserServer(
                "127.0.0.1", config.port, label="focal_ros", verbose=False
            )
        self.url = f"http://127.0.0.1:{server.get_port()}"
        server.gui.configure_theme(show_share_button=False)  # Sharing would open a tunnel.
        server.scene.set_up_direction("+z")
        x, y, yaw = world.start
        server.initial_camera.position = (x - math.cos(yaw), y - math.sin(yaw) - 0.6, 2.8)
        server.initial_camera.look_at = (x + math.cos(yaw), y + math.sin(yaw), 0.3)
        shown = _visible_parts(world)
        self._picker = make_renderer(shown, "cpu")
        server.scene.add_gaussian_splats(
            "/scene", *map(np.concatenate, zip(*map(_in_world, shown), strict=True))
        )
        self._base = server.scene.add_box(
            "/robot", (60, 120, 220), (1.6 * robot.radius_m, 1.4 * robot.radius_m, 0.25)
        )
        self._camera = server.scene.add_camera_frustum(
            "/camera", 0.9, 4 / 3, scale=0.2, color=(255, 170, 0)
        )
        self._status = server.gui.add_html("")
        self.say("Click something in the scene, or type what to find.")
        text = server.gui.add_text("Find", "")
        server.gui.add_button("Go").on_click(lambda _: on_goal(None, text.value))
        blank = np.zeros((240, 320, 3), np.uint8)
        self._picture = server.gui.add_image(blank, label="Camera", format="jpeg")

        @server.scene.on_click()
        def _(event: viser.SceneClickEvent) -> None:
            if target := self.pick(np.array(event.ray_origin), np.array(event.ray_direction)):
                on_goal(target, "")

    def pick(self, origin: np.ndarray, direction: np.ndarray) -> Point | None:
        """Return where a ray meets the scene."""
        T = look_at(origin, origin + direction, np.eye(3)[abs(direction).argmin()])
        depth_m = self._picker.render(T[None], Pinhole.centred(33, 33, 800), geometry=True).depth_m
        assert depth_m is not None
        x, y, z = transform(T, (0, 0, depth_m[0, 16, 16])).tolist()
        return (x, y, z) if math.isfinite(z) else None

    def show_robot(self, stance: Stance, rgb: np.ndarray | None = None) -> None:
        """Move the robot, and show what it sees."""
        for handle, T, lift_m in (
            (self._base, stance.T_world_base, 0.125),
            (self._camera, stance.T_world_optical, 0),
        ):
            handle.position, handle.wxyz = T[:3, 3] + (0, 0, lift_m), np.roll(quat_xyzw(T), 1)
        if rgb is not None:
            step = max(rgb.shape[1] // 320, 1)
            self._picture.image = np.ascontiguousarray(rgb[::step, ::step])

    def show_candidates(self, tails: np.ndarray, tips: np.ndarray, colours: np.ndarray) -> None:
        """Replace the candidate views; `colours` are RGB from 0 to 1."""
        rgb = (255 * colours).astype(np.uint8)
        self._server.scene.add_point_cloud(
            "/candidates", tails, rgb, point_size=0.06, point_shape="circle"
        )
        self._server.scene.add_line_segments(
            "/gazes", np.stack([tails, tips], 1), np.stack([rgb, rgb], 1)
        )

    def say(self, status: str) -> None:
        """Show a line of text."""
        self._status.content = (
            f'<p id="focal-status" style="margin: 0.5em 0.8em">{html.escape(status)}</p>'
        )

    def close(self) -> None:
        """Stop serving."""
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()


def _visible_parts(world: World) -> list[Placed]:
    """Thin a large world to the Gaussians nearest the start, and take the roof off."""
    means = [transform(part.T_world_file, part.gaussians.means) for part in world.parts]
    top_m = _CUT_M if np.ptp(world.bounds[:, :2], axis=0).max() > 3 else np.inf
    ranges = [
        np.where(m[:, 2] < top_m, np.hypot(*(m[:, :2] - world.start[:2]).T), np.inf) for m in means
    ]
    every = np.concatenate(ranges)
    reach_m = (
        np.partition(every, _MOST_GAUSSIANS)[_MOST_GAUSSIANS]
        if len(every) > _MOST_GAUSSIANS
        else np.inf
    )
    return [
        Placed(part.gaussians[r < reach_m], part.T_world_file)
        for part, r in zip(world.parts, ranges, strict=True)
        if (r < reach_m).any()
    ]


def _in_world(part: Placed) -> tuple[np.ndarray, ...]:
    """Return centres, covariances, colours and opacities, as viser takes them."""
    gaussians = part.gaussians
    return *world_covariances(part), gaussians.colours.clip(0, 1), gaussians.opacities[:, None]
