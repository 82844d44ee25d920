"""A recorded camera goes through the player and DDS, to the frames that a search gets."""

import contextlib

import pytest
from support.lenses import SPOT, drawn_at, info, spot_images, spot_in
from support.ros import running
from support.transports import as_rvl, video

# isort: split
import rclpy

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import pose
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.images import ImageSubscriber
from focal_ros.nodes.inputs.posed_frames import PosedFrames
from focal_ros.nodes.ros import listen_to_tf
from focal_ros.recordings import messages
from focal_ros.recordings.bags import INFO_TYPE, TF_TYPE
from focal_ros.recordings.recorder import Recorder

PACKED = "sensor_msgs/msg/CompressedImage"


def record(path):
    """Distorted H.264, rectified RVL depth of another shape, and a second robot."""
    wide = Pinhole.centred(640, 360, 330)
    millimetres = spot_images(wide.project(SPOT), 640, 360)[1] * 1000
    rgb = spot_images(drawn_at("equidistant"))[0]
    with Recorder(path) as bag:
        for number, data in video([rgb] * 10, tune="zerolatency"):
            head = messages.header(time_s := 1 + number / 10, "eye")
            for robot, x in (("r1", 0), ("r2", 7)):
                links = [
                    ("map", "base_link", pose(position=(x, 0, 0))),
                    ("base_link", "eye", pose()),
                ]
                moved = [messages.transform(time_s, *each) for each in links]
                bag.write(f"/{robot}/tf", TF_TYPE, time_s, {"transforms": moved})
            for topic, kind, fields in (
                ("rgb/camera_info", INFO_TYPE, info(head, "equidistant")),
                ("stereo/camera_info", INFO_TYPE, info(head, camera=wide)),
                ("stereo/image_rect/compressedDepth", PACKED, as_rvl(millimetres)),
                ("rgb/image_raw/h264", PACKED, {"format": "h264", "data": data}),
            ):
                bag.write(f"/r1/{topic}", kind, time_s, {**fields, "header": head})
    return str(path)


def test_a_live_frame_is_a_pinhole_with_its_depth_registered(tmp_path):
    player = {"bag": record(tmp_path / "run.mcap"), "loop": True, "listeners": 0}
    with running({"player": player}, "replay") as ros, contextlib.ExitStack() as stack:
        rclpy.init(args=["--ros-args", "-r", "__ns:=/replay", "-p", "tf_topic:=tf"])
        stack.callback(rclpy.try_shutdown)
        stack.callback((node := BaseNode("focal")).destroy_node)
        images = ImageSubscriber.colour(node)
        frames = PosedFrames(node, images, CameraInfos(node), listen_to_tf(node))

        def whole():
            rclpy.spin_once(node, timeout_sec=0.01)
            with contextlib.suppress(DataError):
                frame = images.recent and frames.pose(images.recent[0])
                return frame and frame.depth_m is not None and frame.camera.fx == 400 and frame

        assert spot_in(ros.until(whole, 30)) == pytest.approx(SPOT, abs=0.02)
