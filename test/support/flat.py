"""Two typed rooms with a door between them, and some of the built-in things."""

import numpy as np

from focal_ros.geometry.poses import pose
from focal_ros.geometry.robot import RobotConfig
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.sim import props
from focal_ros.sim.room import put
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.world import load_world, with_parts
from focal_ros.splats.gaussians import Placed

ROOMS = """
boxes:
  - {size: [6, 0.1, 2], position: [0, 1.5, 0], colour: white}
  - {size: [6, 0.1, 2], position: [0, -1.5, 0], colour: white}
  - {size: [0.1, 3, 2], position: [3, 0, 0], colour: lightblue}
  - {size: [0.1, 3, 2], position: [-3, 0, 0], colour: lightblue}
  - {size: [0.1, 1.9, 2], position: [0, 0.55, 0], colour: "#ddccbb"}
tables:
  - {size: [0.8, 0.5, 0.6], position: [1.5, 1.15, 0], label: desk}
  - {size: [0.8, 0.5, 0.6], position: [-1.5, 1.15, 0]}
start: [-1.5, -0.3, 90]
"""
NEAR, FAR, FLOOR = (-1.5, 1.1, 0.6), (1.5, 1.1, 0.6), (2.6, -1.1, 0.0)


def flat(folder, *things):
    """`things` are pairs of a prop's name and the middle of its base."""
    (folder / "flat.yaml").write_text(ROOMS)
    world = load_world(WorldConfig(scene=folder / "flat.yaml"))
    parts = [
        Placed(put(getattr(props, name)(), 0, 0), pose(position=place), number)
        for number, (name, place) in enumerate(things, 2)
    ]
    return with_parts(world, parts, [name for name, _ in things])


def rig_in(world, use_map=True, rig=SimulatedRig, **robot):
    simulator = Simulator(world, RobotConfig(**robot), SensorConfig(depth_noise=0.002))
    made = rig(simulator, SearchConfig(), use_map)
    made.frame_spacing = 2
    made.restart_deadline("find")
    return made


def is_on(position, place):
    return position is not None and np.linalg.norm(np.subtract(position, place)) < 0.17
