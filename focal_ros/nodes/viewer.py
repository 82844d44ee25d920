"""The `viewer` node: the live page for a running simulation."""

import queue

import numpy as np
from rclpy.action import ActionClient
from rclpy.task import Future
from visualization_msgs.msg import Marker, MarkerArray

from focal_ros.action import FindView
from focal_ros.errors import DataError
from focal_ros.geometry.robot import Point, RobotConfig
from focal_ros.nodes.base import BaseNode, Status
from focal_ros.nodes.inputs.images import ImageSubscriber
from focal_ros.nodes.ros import LATCHED, fill, listen_to_tf, stance_at
from focal_ros.nodes.searching.answers import read_answer, read_result
from focal_ros.nodes.searching.goals import ACTION
from focal_ros.nodes.settings import FramesConfig
from focal_ros.nodes.startup.environment import SIM_NAMESPACE
from focal_ros.recordings import messages
from focal_ros.recordings.images import decode_rgb
from focal_ros.sim.settings import ViewerConfig, WorldConfig
from focal_ros.sim.viewer import Viewer
from focal_ros.sim.world import load_world


class ViewerNode(BaseNode):
    """Loads the same world as `sim`, and sends goals like any other client."""

    private_namespace = SIM_NAMESPACE

    def prepare(self) -> None:
        """Load the world."""
        self._world = load_world(self.config(WorldConfig), self.config(RobotConfig).radius_m)

    def start(self) -> None:
        """Serve the page."""
        self._wishes: queue.SimpleQueue[tuple[Point | None, str]] = queue.SimpleQueue()
        self._viewer = Viewer(
            self._world,
            self.config(RobotConfig),
            self.config(ViewerConfig),
            lambda *wish: self._wishes.put(wish),
        )
        self._client = ActionClient(self, FindView, ACTION)
        self.until_deactivated(self._viewer.close)
        self.until_deactivated(self._client.destroy)
        self._tree, self._images, self._frames = (
            listen_to_tf(self),
            ImageSubscriber.colour(self),
            self.config(FramesConfig),
        )
        self.subscribe(MarkerArray, "focal/candidates", self._on_candidates, LATCHED)
        self.every(0.1, self._refresh)
        self.get_logger().info(f"Open {self._viewer.url}")

    def status(self) -> Status:
        """Report the camera and the page's address."""
        return self._images.status(url=self._viewer.url)

    def _refresh(self) -> None:
        try:
            for image in (arrival.message for arrival in self._images.recent):
                self._viewer.show_robot(
                    stance_at(self._tree, self._frames, image.header.frame_id, None),
                    decode_rgb(image),
                )
        except DataError as error:
            self.complain("Cannot show the robot", error)
        if not self._wishes.empty() and self._client.server_is_ready():
            target, text = self._wishes.get()
            goal = fill(
                FindView.Goal(),
                {
                    "target": {"point": messages.xyz(target or (0, 0, 0))},
                    "text": text,
                    "preempt": True,
                },
            )
            self._client.send_goal_async(goal, self._on_feedback).add_done_callback(
                self._on_accepted
            )

    def _on_feedback(self, message: FindView.Impl.FeedbackMessage) -> None:
        self._viewer.say(f"searching: {read_answer(message.feedback)}")

    def _on_accepted(self, sent: Future) -> None:
        if sent.result().accepted:
            sent.result().get_result_async().add_done_callback(
                lambda done: self._on_result(done.result().result)
            )

    def _on_result(self, result: FindView.Result) -> None:
        self._viewer.say(str(read_result(result)))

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
        self._viewer.show_candidates(ends[:, 0], ends[:, 1], colours)
