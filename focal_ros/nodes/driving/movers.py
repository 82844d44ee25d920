"""What carries out one move, and the way to do so without Nav2."""

from typing import Protocol

from focal_ros.geometry.robot import RobotConfig, Stance, Viewpoint
from focal_ros.motion.driver import Driver
from focal_ros.nodes.driving.head import Head
from focal_ros.nodes.driving.surroundings import Surroundings
from focal_ros.nodes.driving.wheels import Wheels


class Mover(Protocol):
    """Its methods raise `Blocked` if another viewpoint may work, and otherwise `FocalError`."""

    def step(self, stance: Stance, now_s: float) -> bool:
        """Act on a new pose, and tell whether the camera has arrived."""

    def check(self) -> None:
        """Raise if the move must end; called on the wall clock."""

    def stop(self) -> None:
        """Stop the base."""


class DirectMover:
    """Drives by our own controller, behind the guard."""

    def __init__(
        self,
        robot: RobotConfig,
        surroundings: Surroundings,
        wheels: Wheels | None,
        head: Head | None,
        viewpoint: Viewpoint,
        stance: Stance,
        now_s: float,
    ) -> None:
        self._surroundings, self._wheels, self._head = surroundings, wheels, head
        by_depth = surroundings.sensors[0] is surroundings.depth
        floor_m = -surroundings.base_height_m if by_depth else None
        self._driver = Driver(robot, surroundings.obstacles, viewpoint, stance, now_s, floor_m)

    def step(self, stance: Stance, now_s: float) -> bool:
        """See `Mover`."""
        command = self._driver.step(stance, self._surroundings.readings(), now_s)
        if self._wheels and not command.arrived:
            self._wheels.command(command.forward, command.leftward, command.turning)
        if self._head and command.head:
            self._head.turn(*command.head)
        return command.arrived

    def check(self) -> None:
        """See `Mover`. The planner itself watches all that this one needs."""

    def stop(self) -> None:
        """See `Mover`."""
        if self._wheels:
            self._wheels.stop()
