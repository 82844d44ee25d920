"""`focal render`."""

import argparse
import dataclasses
from pathlib import Path

from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.errors import SettingError
from focal_ros.files import check_outputs, write_image
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import Axis, axis_vector, look_at
from focal_ros.runtime.device import Device
from focal_ros.settings import Pixels, Positive, Settings, Triple

EXAMPLES = ["focal render lab.ply --eye 2 0 1 --at 0 0 0.5 -o view.png"]


@dataclasses.dataclass(frozen=True)
class Shot(Settings):
    """One view, in the file's own coordinates."""

    eye: Triple | None = None
    """The camera's position; this one is required."""

    at: Triple = (0.0, 0.0, 0.0)
    """The point in the middle of the picture."""

    up: Axis = "+z"
    """The axis that points up in the picture; write a negative one as --up=-y."""

    size: tuple[Pixels, Pixels] = (640, 480)
    """Width and height."""

    fx: Positive = 500.0
    """The focal length in pixels."""

    scale: Positive | None = None
    """Metres per unit of a mesh that is not in metres. The camera stays in the file's units."""

    device: Device = "auto"
    """`cuda` renders with gsplat and `cpu` with numba."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "scene", type=Path, help="A splat or mesh file, a SOG folder or a world file."
    )
    parser.add_argument("-o", "--out", type=Path, required=True, help="The picture to write.")
    add_settings(parser, Shot)


def run(args: argparse.Namespace) -> None:
    """Render on black."""
    from focal_ros.splats.formats import load_gaussians
    from focal_ros.splats.gaussians import Placed
    from focal_ros.splats.render import make_renderer

    shot = settings_from(args, Shot)
    if shot.eye is None:
        raise SettingError("Give the camera's position with --eye X Y Z.")
    check_outputs(args.out)
    T_file_optical = look_at(shot.eye, shot.at, axis_vector(shot.up))
    if args.scene.suffix.lower() in (".yaml", ".yml"):
        from focal_ros.sim.world_file import read_world_file

        parts = read_world_file(args.scene)[0]
    else:
        parts = [Placed(load_gaussians(args.scene, shot.scale))]
    views = make_renderer(parts, shot.device).render(
        T_file_optical[None], Pinhole.centred(*shot.size, shot.fx)
    )
    write_image(args.out, views.rgb[0])
