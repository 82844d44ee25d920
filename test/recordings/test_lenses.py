import cv2
import numpy as np
import pytest
import trimesh
from support.bags import IMAGE
from support.lenses import MODELS, SENSOR, SPOT, drawn_at, info, spot_images, spot_in

from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import pose, turn
from focal_ros.recordings import messages
from focal_ros.recordings.bags import INFO_TYPE, TF_TYPE, Bag
from focal_ros.recordings.calibration import Calibration
from focal_ros.recordings.dataset import ExportConfig, export_dataset
from focal_ros.recordings.images import decode_rgb
from focal_ros.recordings.recorder import Recorder, build
from focal_ros.replay.posing import Poser
from focal_ros.replay.reading import BagFrames
from focal_ros.replay.settings import ReplayConfig

HEAD = messages.header(0, "eye")
FLAT = Pinhole(640, 480, 300, 300, 310, 250)
WINDOW = {"roi": {"x_offset": 360, "y_offset": 40, "width": 240, "height": 200}}
BINNED = {"binning_x": 2, "binning_y": 4}


def record(path, shots, colour="/rgb/image_raw", depth="/depth/image_raw", frame="eye"):
    """Each shot is a colour image and a depth image, each after its info."""
    with Recorder(path) as recorder:
        for time_s, shot in enumerate(shots, 1):
            head, T = messages.header(time_s, frame), pose(position=(0, 0, time_s - 1))
            moved = {"transforms": [messages.transform(time_s, "map", frame, T)]}
            recorder.write("/tf", TF_TYPE, time_s, moved)
            for topic, (about, pixels) in zip((colour, depth), shot, strict=True):
                beside = f"{topic.rpartition('/')[0]}/camera_info"
                recorder.write(beside, INFO_TYPE, time_s, {**about, "header": head})
                recorder.write(topic, IMAGE, time_s, messages.image(head, pixels))
    return path


def found(path):
    with Bag(path) as bag:
        poser = Poser(bag, topic := bag.camera_topic(), ReplayConfig())
        poser._level = lambda frame: frame
        shots = BagFrames(bag, topic, 0, poser.depth_topic)
        frames = [poser.frame(shot, decode_rgb(shot.message)) for shot in shots]
    return [spot_in(frame) - (0, 0, number) for number, frame in enumerate(frames)]


@pytest.mark.parametrize("model", MODELS)
def test_distortion_is_undone_while_the_window_and_the_binning_change(tmp_path, model):
    rgb, depth_m = spot_images(drawn_at(model), radius=20)
    whole, cut = (info(HEAD, model), depth_m), np.s_[40:240, 360:600]
    binned = cv2.resize(rgb[cut], (120, 50), interpolation=cv2.INTER_AREA)
    shots = [
        ((info(HEAD, model), rgb), whole),
        ((info(HEAD, model, **WINDOW), rgb[cut]), whole),
        ((info(HEAD, model, **WINDOW, **BINNED), binned), whole),
        ((info(HEAD, model), rgb), (info(HEAD, model, **WINDOW), depth_m[cut])),
    ]
    np.testing.assert_allclose(found(record(tmp_path / "a.mcap", shots)), [SPOT] * 4, atol=0.01)


@pytest.mark.parametrize("frame", ["left_optical", "right_optical"])
def test_a_rectified_stereo_image_follows_r_and_p(tmp_path, frame):
    R, P = turn(pitch=0.1), FLAT.matrix @ np.eye(3, 4)
    P[0, 3] = -FLAT.fx * 0.2
    u, v, w = P @ [*R @ SPOT, frame == "left_optical"]  # The right one is at the camera itself.
    about = info(HEAD, r=R.ravel(), p=P.ravel())
    rgb, depth_m = spot_images((u / w, v / w))
    shots = [((about, rgb), (about, depth_m * np.float32(w / SPOT[2])))]
    path = record(tmp_path / "a.mcap", shots, "/r/image_rect_color", "/d/image_rect", frame)
    np.testing.assert_allclose(found(path), [SPOT], atol=0.01)


def test_raw_colour_and_rectified_depth_of_another_shape_each_keep_their_own(tmp_path):
    wide = Pinhole.centred(640, 360, 330)
    rgb, depth_m = spot_images(drawn_at("plumb_bob"))[0], spot_images(wide.project(SPOT), 640, 360)
    shots = [((info(HEAD), rgb), (info(HEAD, camera=wide), depth_m[1]))] * 2
    path = record(tmp_path / "a.mcap", shots, "/direct/image_raw", "/stereo/image_rect_raw")
    np.testing.assert_allclose(found(path), [SPOT] * 2, atol=0.01)
    content = export_dataset(path, tmp_path / "set", ExportConfig())
    seeds = trimesh.load(tmp_path / "set/seeds.ply")
    near = seeds.vertices[:, 2] < 2.5
    np.testing.assert_allclose(seeds.vertices[near].mean(0), SPOT, atol=0.03)
    assert np.median(seeds.colors[near, 0]) > 200 and content["k1"] == -0.3


def test_a_rectified_window_is_placed_by_its_size():
    calibration = Calibration.of(build(INFO_TYPE, info(HEAD, **WINDOW)))
    assert calibration.lens(240, 200, rectified=True).camera.cx == SENSOR.cx - 360
    corners = np.array([[[360.0, 40]], [[600, 40]], [[360, 240]], [[600, 240]]])
    K, D = SENSOR.matrix, np.array(MODELS["plumb_bob"])
    moved = cv2.undistortPoints(corners, K, D, P=K)[:, 0]
    start, end = np.ceil(moved.min(0)), np.floor(moved.max(0))
    camera = calibration.lens(*(end - start).astype(int).tolist(), rectified=True).camera
    assert (camera.fx, camera.cx, camera.cy) == (400, SENSOR.cx - start[0], SENSOR.cy - start[1])


@pytest.mark.parametrize("model", MODELS)
def test_labels_go_back_to_the_pixels_that_they_came_from(model):
    skewed = SENSOR.matrix + np.diag([8, 0], 1)
    lens = Calibration.of(build(INFO_TYPE, info(HEAD, model, k=skewed.ravel()))).lens(640, 480)
    pixel = drawn_at(model)
    pixel[0] += 8 * (pixel[1] - SENSOR.cy) / SENSOR.fy
    labels = np.uint16(spot_images(lens.camera.project(SPOT))[0][..., 0])
    np.testing.assert_allclose(np.argwhere(lens.bend(labels, 0)).mean(0)[::-1], pixel, atol=0.5)
    straight = np.argwhere(lens.straighten(spot_images(pixel)[0])[..., 0] > 127).mean(0)[::-1]
    np.testing.assert_allclose(straight, lens.camera.project(SPOT), atol=0.5)


def test_a_calibration_that_cannot_be_for_the_image_is_refused():
    assert Calibration.of(build(INFO_TYPE, {"width": 640, "height": 480})) is None
    with pytest.raises(DataError, match="another shape"):
        Calibration.of(build(INFO_TYPE, info(HEAD))).lens(1280, 720)
    with pytest.raises(DataError, match="'omni' is unknown"):
        Calibration.of(build(INFO_TYPE, info(HEAD, distortion_model="omni"))).lens(640, 480)
