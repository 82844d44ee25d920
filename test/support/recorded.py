"""A bag with depth and poses."""

import dataclasses

from focal_ros.geometry.robot import RobotConfig
from focal_ros.recordings.recorder import Recorder
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.topics import Topics

TEAPOT_AT = (0.1, 0.0, 0.71)


def record_the_teapot(path, room, seconds):
    """The simulated robot stands beside the built-in room's table, and faces the teapot."""
    world = dataclasses.replace(room, start=(0.1, 0.9, -1.5708))
    simulator = Simulator(world, RobotConfig(), SensorConfig(width=320, height=240))
    eye = simulator.stance.eye
    simulator.body.command_head(0, (eye[2] - TEAPOT_AT[2]) / eye[1])
    for _ in range(20):
        simulator.step()
    topics, capture = Topics(simulator), simulator.capture()
    with Recorder(path) as bag:
        list(topics.record(bag, "/sim", topics.once()))
        for step in range(round(20 * seconds)):
            simulator.step()
            list(topics.record(bag, "/sim", topics.motion()))
            if step % 4 == 1:
                now = dataclasses.replace(capture, stamp_s=simulator.body.time_s)
                list(topics.record(bag, "/sim", topics.images(now)))
    return path
