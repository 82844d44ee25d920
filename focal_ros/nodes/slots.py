"""The `slots` node: splits the newest frame or cloud into objects, and locates and names them."""

import dataclasses
import time

import numpy as np
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header

from focal_ros.drawing import overlay
from focal_ros.errors import DataError
from focal_ros.geometry.poses import transform
from focal_ros.msg import Things
from focal_ros.nodes.base import OK, WARN, BaseNode, Status
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.depths import Depths
from focal_ros.nodes.inputs.images import ImageSubscriber
from focal_ros.nodes.ros import FRAMES, SENSOR, listen_to_tf, send, subscribed
from focal_ros.nodes.settings import RateConfig, SlotsNodeConfig
from focal_ros.recognition.steering import ClipSteering
from focal_ros.recordings import messages
from focal_ros.recordings.clouds import read_cloud
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer
from focal_ros.search.things import Thing, located, named, projected
from focal_ros.slots.segmenter import Segmenter
from focal_ros.slots.settings import SlotsConfig

_SAME_MOMENT_S, _SILENT_S = 0.5, 3.0


class SlotsNode(BaseNode):
    """It is a process of its own, so scoring never waits for it."""

    def prepare(self) -> None:
        """Load the models."""
        scoring, self._own = self.config(ScorerConfig), self.config(SlotsNodeConfig)
        self._steering = ClipSteering.of(ViewScorer(scoring))
        self._segmenter = Segmenter(self.config(SlotsConfig), scoring)
        if self._own.form == "image" and not self._own.cloud_topic:
            self._segmenter.image(np.zeros((64, 64, 3), np.uint8))

    def start(self) -> None:
        """Follow the camera, or the cloud."""
        self._masks = self.advertise(Image, "slots/masks", FRAMES)
        self._things = self.advertise(Things, "slots/things", FRAMES)
        self._overlay = self.advertise(Image, "slots/overlay")
        self._images = ImageSubscriber.colour(self)
        self._infos = CameraInfos(self)
        self._tree = listen_to_tf(self)
        self._found, self._cloud_s = 0, -np.inf
        if self._own.cloud_topic:
            self._cloud: PointCloud2 | None = None
            self.subscribe(PointCloud2, self._own.cloud_topic, self._keep, SENSOR)
            self.work(self._follow_clouds)
        else:
            self._depths = Depths(self, self._infos, self._tree)
            self._images.process(self._on_frame, self._tree.forget_motion)

    def status(self) -> Status:
        """Report the input, and how many things the last one held."""
        if not self._own.cloud_topic:
            return self._images.status(things=self._found)
        if time.monotonic() - self._cloud_s < _SILENT_S:
            return OK, "Running", {"things": self._found}
        return WARN, f"No PointCloud2 on {self.resolve_topic_name(self._own.cloud_topic)}.", {}

    @property
    def _wanted(self) -> bool:
        return subscribed(self._masks, self._things, self._overlay)

    def _on_frame(self, header: Header, rgb: np.ndarray) -> None:
        if not self._wanted:
            return
        stamp_s = messages.seconds(header.stamp) or self.now_s
        lens, points = self._infos.colour(rgb.shape[1], rgb.shape[0], stamp_s), None
        self._depths.wait(stamp_s, time.monotonic())
        if lens and (depth_m := self._depths.at(stamp_s, header.frame_id, lens)) is not None:
            # Masks are for the image as it came, so the points go to its pixels.
            points = lens.bend(transform(lens.T_frame_optical, lens.camera.lift(depth_m)), np.nan)
        if self._own.form == "image":
            labels = self._segmenter.image(rgb, self.stopping.is_set).labels
        elif points is None:
            raise DataError("The form 'points' needs depth and camera info, or a cloud_topic.")
        else:
            labels = self._segmenter.points(points, self.stopping.is_set).labels
        things = named(located(labels, points), rgb, labels, self._steering)
        self._publish(header, labels, things)
        self._show(header, rgb, labels, things)

    def _keep(self, cloud: PointCloud2) -> None:
        self._cloud, self._cloud_s = cloud, time.monotonic()

    def _follow_clouds(self) -> None:
        last = None
        while not self.stopping.wait(1 / self.config(RateConfig).max_rate_hz):
            if self._cloud is not last and self._wanted:
                try:
                    self._on_cloud(last := self._cloud)
                except DataError as error:
                    self.complain("Dropped a cloud", error)

    def _on_cloud(self, cloud: PointCloud2) -> None:
        labels = self._segmenter.points(points := read_cloud(cloud), self.stopping.is_set).labels
        things = located(labels.ravel(), points.reshape(-1, 3))
        try:
            names = self._seen_by_camera(cloud.header, points, labels)
        except DataError as error:
            self.complain("Things are not named", error)
            names = {}
        both = (
            dataclasses.replace(names.get(t.id, t), position=t.position, radius_m=t.radius_m)
            for t in things
        )
        self._publish(cloud.header, labels, list(both))

    def _seen_by_camera(
        self, header: Header, points: np.ndarray, labels: np.ndarray
    ) -> dict[int, Thing]:
        """Project a cloud's things into the newest frame, and name them there."""
        stamp_s = messages.seconds(header.stamp) or self.now_s
        if (
            not (recent := self._images.recent)
            or abs(recent[-1].stamp_s - stamp_s) > _SAME_MOMENT_S
        ):
            return {}
        rgb, own = self._images.rgb(recent[-1]), recent[-1].message.header
        if not (lens := self._infos.colour(*rgb.shape[1::-1])):
            raise DataError("The camera has no calibration.")
        T_frame_cloud = self._tree.lookup(own.frame_id, header.frame_id)
        T_optical_cloud = np.linalg.inv(lens.T_frame_optical) @ T_frame_cloud
        mask = lens.bend(projected(transform(T_optical_cloud, points), labels, lens.camera), 0)
        self._show(own, rgb, mask, things := named(located(mask), rgb, mask, self._steering))
        return {thing.id: thing for thing in things}

    def _publish(self, header: Header, labels: np.ndarray, things: list[Thing]) -> None:
        self._found = len(things)
        send(self._masks, messages.image(header, labels))
        send(self._things, messages.things(header, things))

    def _show(
        self, header: Header, rgb: np.ndarray, labels: np.ndarray, things: list[Thing]
    ) -> None:
        if subscribed(self._overlay):
            send(self._overlay, messages.image(header, overlay(rgb, labels, things)))
