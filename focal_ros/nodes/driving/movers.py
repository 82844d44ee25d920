"""What carries out one move, and the way to do so without Nav2."""

from typing import Protocol

from focal_ros.errors import FocalError
from focal_ros.geometry.robot import RobotConfig, Stance, Viewpoint
from focal_ros.motion.driver import Driver
from focal_ros.nodes.driving.outputs import Head, Wheels
from focal_ros.nodes.driving.surroundings import Surroundings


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
        self._guard = surroundings.guard()
        if wheels and (problem := wheels.mismatch()):
            raise FocalError(problem)
        self.check()
        only_depth = self._guard is surroundings.depth
        self._driver = Driver(robot, surroundings.obstacles, viewpoint, stance, now_s, only_depth)

    def step(self, stance: Stance, now_s: float) -> bool:
        """See `Mover`."""
        command = self._driver.step(stance, self._surroundings.readings(self._guard), now_s)
        if self._wheels and not command.arrived:
            self._wheels.command(command.forward, command.leftward, command.turning)
        if self._head and command.head:
            self._head.turn(*command.head)
        return command.arrived

    def check(self) -> None:
        """See `Mover`."""
        if self._wheels and (problem := self._guard.freshness.problem()):
            raise FocalError(problem)

    def stop(self) -> None:
        """See `Mover`."""
        if self._wheels:
            self._wheels.stop()
