"""The `viewer` node: the live page for a running simulation."""

import numpy as np
from nav_msgs.msg import OccupancyGrid
from visualization_msgs.msg import Marker, MarkerArray

from focal_ros.action import FindView
from focal_ros.errors import DataError
from focal_ros.geometry.robot import RobotConfig
from focal_ros.memory.records import Place
from focal_ros.nodes.base import BaseNode, Status
from focal_ros.nodes.inputs.images import Arrival, ImageSubscriber
from focal_ros.nodes.ros import LATCHED, listen_to_tf, stance_at
from focal_ros.nodes.searching.answers import read_answer, read_searched
from focal_ros.nodes.searching.following import GoalFollower
from focal_ros.nodes.settings import FramesConfig
from focal_ros.nodes.startup.environment import SIM_NAMESPACE
from focal_ros.page.page import Page
from focal_ros.page.settings import ViewerConfig
from focal_ros.recordings import messages
from focal_ros.search.settings import MemoryConfig
from focal_ros.sim.settings import WorldConfig
from focal_ros.sim.world import load_world

_SILENT_S = 5.0


class ViewerNode(BaseNode):
    """Loads the same world as `sim`, and sends goals like any other client."""

    private_namespace = SIM_NAMESPACE

    def prepare(self) -> None:
        """Load the world."""
        self._world = load_world(self.config(WorldConfig), self.config(RobotConfig).radius_m)

    def start(self) -> None:
        """Serve the page."""
        self._frames, memory = self.config(FramesConfig), self.config(MemoryConfig)
        place = Place.of(self._frames.world_frame, memory.lasting_frame)
        robot, config = self.config(RobotConfig), self.config(ViewerConfig)
        self._page = page = Page(self._world, robot, config, memory.memory, place)
        self.until_deactivated(page.close)
        self._goals = GoalFollower(self, page.begin, self._on_feedback, page.end)
        self._tree, self._images = listen_to_tf(self), ImageSubscriber.colour(self)
        self._shown: Arrival | None = None
        self.subscribe(MarkerArray, "focal/candidates", self._on_candidates, LATCHED)
        self.subscribe(OccupancyGrid, "focal/coverage", self._on_coverage, LATCHED)
        self.every(0.05, self._pass_on_request)
        self.every(0.1, self._show_robot)
        self.every(1.0, lambda: page.show_fault(self._fault_to_show()))
        self.get_logger().info(f"Open {page.url}")

    def status(self) -> Status:
        """Report the camera and the page's address."""
        return self._images.status(url=self._page.url)

    def _pass_on_request(self) -> None:
        if self._goals.connected and (request := self._page.requests.take()):
            if request.goal:
                self._goals.send(request.goal)
            else:
                self._goals.stop()

    def _show_robot(self) -> None:
        if not self._images.recent:
            return
        newest = self._images.recent[-1]
        try:
            if newest is not self._shown and self._page.watched:
                self._shown = newest
                self._page.show_picture(self._images.rgb(newest))
            camera_frame = newest.message.header.frame_id
            self._page.show_robot(stance_at(self._tree, self._frames, camera_frame, None))
        except DataError as error:
            self.complain("Cannot show the robot", error)

    def _fault_to_show(self) -> str:
        if not self._goals.connected:
            return "The focal node is not ready. It may still be loading its models."
        return "The camera sends no pictures." if self._images.silence_s > _SILENT_S else ""

    def _on_feedback(self, feedback: FindView.Feedback) -> None:
        self._page.advance(read_answer(feedback), feedback.travel_m, read_searched(feedback))

    def _on_coverage(self, message: OccupancyGrid) -> None:
        self._page.show_coverage(messages.read_grid(message))

    def _on_candidates(self, message: MarkerArray) -> None:
        arrows = [
            marker for marker in message.markers if marker.type == Marker.ARROW and marker.points
        ]
        ends = np.reshape(
            [list(map(messages.read_xyz, arrow.points)) for arrow in arrows], (-1, 2, 3)
        )
        colours = np.reshape(
            [(arrow.color.r, arrow.color.g, arrow.color.b) for arrow in arrows], (-1, 3)
        )
        self._page.show_candidates(ends[:, 0], ends[:, 1], colours)
