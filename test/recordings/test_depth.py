import types

import numpy as np
import pytest

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import pose
from focal_ros.geometry.transforms import TransformTree
from focal_ros.recordings import messages
from focal_ros.recordings.bags import INFO_TYPE, TF_TYPE, Bag
from focal_ros.recordings.dataset import ExportConfig, export_dataset
from focal_ros.recordings.depth import match_depth
from focal_ros.recordings.lens import Lens
from focal_ros.recordings.poses import CameraTrack
from focal_ros.recordings.recorder import Recorder, build

IMAGE = "sensor_msgs/msg/Image"
COLOUR, DEPTH = Pinhole.centred(160, 120, 160), Pinhole.centred(80, 60, 60)


def wall(stamp_s, frame, metres):
    return messages.image(messages.header(stamp_s, frame), np.full((60, 80), metres, np.float32))


def matched(stamp_s, depths, tree=None):
    stamped = [
        types.SimpleNamespace(stamp_s=each[0], message=build(IMAGE, wall(*each))) for each in depths
    ]
    return match_depth(
        stamp_s, stamped, "eye", Lens(COLOUR), tree or TransformTree(), lambda *_: Lens(DEPTH)
    )


def test_the_nearest_depth_is_brought_to_the_frame_s_size_unless_it_is_too_old():
    depths = [(1.0, "eye", 1), (1.03, "eye", 2), (1.06, "eye", 3)]
    np.testing.assert_array_equal(matched(1.04, depths), np.full((120, 160), 2))
    assert matched(1.2, depths) is None and matched(1.2, []) is None


def test_depth_from_another_camera_is_registered_and_needs_its_mount():
    tree = TransformTree()
    with pytest.raises(DataError):
        matched(1, [(1, "sensor", 2)], tree)
    tree.add("eye", "sensor", 0, (0.05, 0, 0.1, 0, 0, 0, 1), True)
    np.testing.assert_allclose(matched(1, [(1, "sensor", 2)], tree), np.full((120, 160), 2.1), 1e-6)


def test_a_bag_with_zero_stamps_and_unregistered_depth_gives_poses_and_seeds(tmp_path):
    import trimesh

    with Recorder(path := tmp_path / "run.mcap") as recorder:
        mount = messages.transform(0, "eye", "sensor", pose(position=(0.05, 0, -0.5)))
        recorder.write("/tf_static", TF_TYPE, 1, {"transforms": [mount]})
        for topic, frame, camera in (("/rgb", "eye", COLOUR), ("/depth", "sensor", DEPTH)):
            info = messages.camera_info(messages.header(0, frame), camera)
            recorder.write(f"{topic}/camera_info", INFO_TYPE, 1, info)
        for time_s in (1, 2, 3):
            at = {
                "header": messages.header(0, "map"),
                "pose": messages.pose(pose(position=(time_s, 0, 0))),
            }
            recorder.write("/pose", "geometry_msgs/msg/PoseStamped", time_s, at)
            rgb = np.full((120, 160, 3), 50, np.uint8)
            recorder.write(
                "/rgb/image", IMAGE, time_s, messages.image(messages.header(0, "eye"), rgb)
            )
            recorder.write("/depth/image", IMAGE, time_s, wall(0, "sensor", 2))
    with Bag(path) as bag:
        assert CameraTrack(bag, "/rgb/image", pose_of="optical").at(2.5)[0, 3] == pytest.approx(2.5)
    content = export_dataset(path, tmp_path / "set", ExportConfig(pose_of="optical"))
    assert [frame["transform_matrix"][0][3] for frame in content["frames"]] == [1, 2, 3]
    seeds = trimesh.load(tmp_path / "set/seeds.ply").vertices
    assert np.ptp(seeds[:, 0]) > 3 and np.allclose(seeds[:, 2], 1.5)
