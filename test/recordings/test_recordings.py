import shutil
import types

import cv2
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from rosbags.highlevel import AnyReader

from focal_ros.errors import DataError, SettingError
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.frames import sample_frames
from focal_ros.recordings.images import decode_depth, decode_rgb
from focal_ros.recordings.recorder import Recorder

COLOUR = np.broadcast_to(np.uint8([200, 90, 30]), (6, 8, 3))
Y, U, V = cv2.cvtColor(np.ascontiguousarray(COLOUR), cv2.COLOR_RGB2YUV_I420).ravel()[[0, 48, 60]]
PIXELS = {
    "rgb8": COLOUR,
    "bgr8": COLOUR[..., ::-1],
    "bgra8": np.dstack([COLOUR[..., ::-1], COLOUR[..., 0]]),
    "rgb16": COLOUR * np.uint16(257),
    "yuv422": np.tile(np.uint8([U, Y, V, Y]), (6, 4)),
    "yuv422_yuy2": np.tile(np.uint8([Y, U, Y, V]), (6, 4)),
    "nv12": np.vstack([np.full((6, 8), Y), np.tile(np.uint8([U, V]), (3, 4))]),
    "nv21": np.vstack([np.full((6, 8), Y), np.tile(np.uint8([V, U]), (3, 4))]),
    **{
        f"bayer_{order}8": np.tile(
            COLOUR[0, 0, ["rgb".index(c) for c in order]].reshape(2, 2), (3, 4)
        )
        for order in ("rggb", "bggr", "gbrg", "grbg")
    },
}


def image(pixels, encoding, padding=0, big_endian=False):
    rows = (
        np.ascontiguousarray(pixels.byteswap() if big_endian else pixels)
        .reshape(len(pixels), -1)
        .view(np.uint8)
    )
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return types.SimpleNamespace(
        encoding=encoding,
        height=6,
        width=8,
        step=rows.shape[1],
        is_bigendian=big_endian,
        data=rows.tobytes(),
    )


@pytest.mark.parametrize("encoding", PIXELS)
@given(st.integers(0, 9), st.booleans())
def test_every_encoding_gives_the_same_colour(encoding, padding, big_endian):
    np.testing.assert_allclose(
        decode_rgb(image(PIXELS[encoding], encoding, padding, big_endian)), COLOUR, atol=2
    )


def test_mono16_is_scaled_and_depth_is_metres():
    np.testing.assert_allclose(
        decode_rgb(image(np.full((6, 8), 0x8000, np.uint16), "mono16", 2, True)), 128, atol=1
    )
    depth = image(np.tile(np.uint16([0, 1500]), (6, 4)), "16UC1", 2, True)
    np.testing.assert_allclose(decode_depth(depth)[0, :2], (np.nan, 1.5))
    with pytest.raises(DataError, match="camera image is needed"):
        decode_rgb(depth)


@pytest.mark.parametrize(
    "change", [{"step": 8}, {"data": b"abc"}, {"encoding": "rgb9"}, {"height": 0}]
)
def test_malformed_images_are_errors(change):
    with pytest.raises(DataError):
        decode_rgb(types.SimpleNamespace(**{**vars(image(COLOUR, "rgb8")), **change}))


def test_a_mislabelled_image_is_put_right_by_the_override():
    wrong = image(PIXELS["yuv422_yuy2"], "yuv422")
    assert abs(decode_rgb(wrong) - COLOUR.astype(int)).max() > 50
    np.testing.assert_allclose(decode_rgb(wrong, "yuv422_yuy2"), COLOUR, atol=2)


def compressed(name, pixels, suffix=".png"):
    return types.SimpleNamespace(format=name, data=cv2.imencode(suffix, pixels)[1].ravel())


def test_compressed_images_go_by_their_payload():
    grey = compressed("yuv422; jpeg compressed mono8", np.full((6, 8), 90, np.uint8), ".jpg")
    np.testing.assert_allclose(decode_rgb(grey), np.full((6, 8, 3), 90), atol=1)
    mosaic = compressed("bayer_rggb8; png compressed bayer_rggb8", PIXELS["bayer_rggb8"])
    np.testing.assert_allclose(decode_rgb(mosaic), COLOUR, atol=2)
    clipped = compressed("16UC1; jpeg compressed mono8", np.full((6, 8), 255, np.uint8), ".jpg")
    for decode, words in ((decode_rgb, "camera image is needed"), (decode_depth, "not PNG")):
        with pytest.raises(DataError, match=words):
            decode(clipped)
    with pytest.raises(DataError, match="over the limit"):
        decode_rgb(compressed("png", np.zeros((8200, 8200), np.uint8)))


@given(st.binary(max_size=60), st.sampled_from([b"", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"]))
def test_damaged_compressed_images_are_errors(tail, start):
    with pytest.raises(DataError):
        decode_rgb(types.SimpleNamespace(format="jpeg", data=start + tail))


def test_scans_follow_rep_117():
    message = types.SimpleNamespace(
        ranges=[1, np.inf, -np.inf, np.nan, 0],
        angle_min=0,
        angle_increment=0.1,
        range_min=0.1,
        range_max=5,
    )
    upside_down = np.diag([1.0, -1, -1, 1])
    scan = messages.read_scan(message, upside_down)
    np.testing.assert_allclose(scan.ranges_m, [1, np.inf, 0.1, np.nan, np.nan])
    np.testing.assert_allclose(scan.angles, -0.1 * np.arange(5), atol=1e-12)


@pytest.fixture
def bag(tmp_path):
    recorder = Recorder(tmp_path / "run.mcap")
    for index in range(100):
        fields = messages.image(
            messages.header(index / 10, "camera"), np.full((48, 64, 3), index, np.uint8)
        )
        recorder.write("/image", "sensor_msgs/msg/Image", index / 10, fields)
    recorder.close()
    return tmp_path / "run.mcap"


def test_a_recording_opens_in_another_reader_and_is_never_replaced(bag):
    with AnyReader([bag]) as reader:
        connection, stamp, raw = list(reader.messages())[-1]
        assert stamp == 9_900_000_000 and reader.deserialize(raw, connection.msgtype).data[0] == 99
    with pytest.raises(SettingError, match="new file name"):
        Recorder(bag)


def test_frames_are_sampled_evenly_and_shrunk_even_from_a_zstd_file(bag):
    (packed := bag.with_name("packed.mcap.zstd")).write_bytes(zstandard.compress(bag.read_bytes()))
    frames = sample_frames(packed, 10, 24)
    assert [frame[0, 0, 0] for frame in frames] == list(range(0, 100, 10)) and frames[0].shape == (
        24,
        32,
        3,
    )


@pytest.mark.parametrize(
    ("name", "topic"),
    [
        ("spot_raw.bag", "/spot/camera/hand_color/image"),
        ("spot_compressed.bag", "/spot/camera/hand_color/image/compressed"),
        ("svo_posed.bag", "/camera/image_raw"),
        ("soccer_goal", "/camera/image_raw"),
        ("soccer_goal/soccer_goal_12.mcap", "/camera/image_raw"),
    ],
)
def test_real_bags_give_their_camera(data, name, topic):
    with Bag(data / "bags" / name) as bag:
        assert bag.camera_topic() == topic and decode_rgb(bag.first(topic)).std() > 5


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("hangar_two_cameras.bag", "/dvs1/image_raw. Choose with --topic"),
        ("turtlesim_no_images.db3", "no camera.*turtle"),
        ("spot_compressedDepth.bag", "no camera"),
    ],
)
def test_bags_without_one_clear_camera_list_the_choices(data, name, words):
    with pytest.raises(DataError, match=words):
        sample_frames(data / "bags" / name, 10, 224)


def test_missing_splits_are_reported_and_the_bag_is_untouched(data, tmp_path, caplog):
    folder = shutil.copytree(data / "bags/soccer_goal", tmp_path / "bag")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert len(sample_frames(folder, 10, 224)) == 2 and "12 of 13 splits" in caplog.text
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_compressed_depth_is_plausible(data):
    with Bag(data / "bags/spot_compressedDepth.bag") as bag:
        assert 0.3 < np.nanmedian(decode_depth(bag.first(*bag.topics))) < 6
