import contextlib
import gzip
import shutil
import subprocess
import sys
import types

import cv2
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.bags import IMAGE
from support.transports import as_rvl, as_zstd, video

from focal_ros.errors import DataError
from focal_ros.geometry.poses import pose
from focal_ros.recordings import messages
from focal_ros.recordings.bags import TF_TYPE, Bag
from focal_ros.recordings.frames import sample_frames
from focal_ros.recordings.images import decode_depth, decode_rgb
from focal_ros.recordings.poses import CameraTrack
from focal_ros.recordings.recorder import Recorder, build
from focal_ros.recordings.transports import VIDEO_TYPES

PACKED = "sensor_msgs/msg/CompressedImage"
FFMPEG, FOXGLOVE, THEORA = VIDEO_TYPES
HEAD = messages.header(1, "eye")
FRAMES = [np.full((64, 64, 3), (40 + 10 * number, 90, 30), np.uint8) for number in range(12)]
COLOUR, DEPTH = messages.image(HEAD, FRAMES[0]), messages.image(HEAD, np.ones((6, 8), "f4"))
JPEG = messages.compressed_image(HEAD, FRAMES[0])
RAMP = np.tile(np.arange(256), (4, 1))


@contextlib.contextmanager
def recorded(folder, rows):
    with Recorder(folder / "run.mcap") as recorder:
        for number, (topic, kind, fields) in enumerate(rows):
            recorder.write(topic, kind, 1 + number / 10, fields)
    with Bag(folder / "run.mcap") as bag:
        yield bag


@given(arrays(np.uint16, (5, 7), elements=st.sampled_from([0, 0, 1, 900, 40000, 65535])))
def test_rvl_depth_comes_back_exactly(values):
    known = np.where(values, values, np.nan)
    np.testing.assert_allclose(decode_depth(build(PACKED, as_rvl(values))), known / 1000, 1e-6)
    inverse = decode_depth(build(PACKED, as_rvl(values, "32FC1", 10100, -1009)))
    np.testing.assert_allclose(inverse, 10100 / (known + 1009), 1e-6)


def test_without_its_library_rvl_is_left_out_and_the_remedy_is_named(tmp_path, monkeypatch):
    packed = {**as_rvl(np.ones((6, 8), np.uint16)), "header": HEAD}
    monkeypatch.setitem(sys.modules, "rvl", None)
    rows = [("/eye/image", IMAGE, COLOUR), ("/eye/depth/compressedDepth", PACKED, packed)]
    with recorded(tmp_path, rows) as bag:
        assert not bag.choose_depth(bag.camera_topic())
        assert "pip install rvl" in bag.losses[0]


def test_damaged_rvl_is_an_error_and_never_a_crash():
    random, refused = np.random.default_rng(0), 0
    whole = as_rvl(random.integers(0, 3, (20, 30)) * 999)
    for _ in range(300):
        data = whole["data"][: random.choice([len(whole["data"]), random.integers(400)])].copy()
        data[random.integers(len(data) + 1) :][:2] = random.integers(256)
        try:
            assert decode_depth(build(PACKED, {**whole, "data": data})).size == 600
        except DataError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_the_zstd_transport_carries_colour_and_depth(compress):
    assert (decode_rgb(build(PACKED, as_zstd(COLOUR, compress))) == FRAMES[0]).all()
    assert (decode_depth(build(PACKED, as_zstd(DEPTH, compress))) == 1).all()
    with pytest.raises(DataError):
        decode_rgb(build(PACKED, {**(whole := as_zstd(COLOUR)), "data": whole["data"][:40]}))


@pytest.mark.parametrize(
    ("kind", "name", "encoder", "options"),
    [
        (PACKED, "h264", "libx264", {"x264-params": "bframes=2:b-adapt=0"}),
        (PACKED, "h265", "libx265", {"x265-params": "log-level=none", "preset": "ultrafast"}),
        (FFMPEG, "h264_nvenc", "libx264", {"tune": "zerolatency"}),
        (FFMPEG, "av1;yuv420p;bgr8;bgr8", "libsvtav1", {"preset": "12"}),
        (FOXGLOVE, "vp9", "libvpx-vp9", {}),
    ],
)
def test_each_frame_of_a_video_keeps_its_own_stamp(tmp_path, kind, name, encoder, options):
    rows = []
    for number, data in video(FRAMES, encoder, **options):
        head = messages.header(100 + number, "eye")
        stamps = {"header": head, "timestamp": head["stamp"], "frame_id": "eye"}
        rows.append(("/eye", kind, {**stamps, "format": name, "encoding": name, "data": data}))
    with recorded(tmp_path, rows) as bag:
        found = {it.stamp_s: decode_rgb(it.message) for it in bag.entries([bag.camera_topic()])}
        assert list(found) == list(range(100, 112)) and not bag.losses
    np.testing.assert_allclose(list(found.values()), FRAMES, atol=7)
    np.testing.assert_allclose(sample_frames(bag.path, 3, 64), FRAMES[::4], atol=7)


def test_video_starts_at_its_first_keyframe_and_says_so(tmp_path):
    packets = video(FRAMES, tune="zerolatency", g="6", sc_threshold="0")[2:]
    rows = [("/eye", PACKED, {"header": HEAD, "format": "h264", "data": d}) for _, d in packets]
    with recorded(tmp_path, rows) as bag:
        found = [decode_rgb(message) for _, message in bag.messages(["/eye"])]
        assert "4 packets" in bag.losses[0]
    np.testing.assert_allclose(found, FRAMES[6:], atol=7)


@pytest.mark.skipif(not shutil.which("gst-launch-1.0"), reason="GStreamer is not installed")
def test_theora_takes_its_headers_and_repeats_a_still_picture(tmp_path):
    source = "videotestsrc pattern=red num-buffers=3 ! video/x-raw,width=64,height=48"
    pipeline = f"gst-launch-1.0 -q {source} ! theoraenc ! multifilesink location=%d.packet"
    if subprocess.run(pipeline.split(), cwd=tmp_path).returncode:
        pytest.skip("GStreamer has no Theora encoder")
    packets = (np.fromfile(file, np.uint8) for file in sorted(tmp_path.glob("*.packet")))
    with recorded(tmp_path, [("/eye", THEORA, {"data": each}) for each in packets]) as bag:
        found = [decode_rgb(message)[9, 9] for _, message in bag.messages([bag.camera_topic()])]
        np.testing.assert_allclose(found, [(255, 0, 0)] * 3, atol=4)
        assert not bag.losses


def test_an_unknown_codec_is_named(tmp_path):
    rows = [("/eye", FFMPEG, {"header": HEAD, "encoding": "prores", "data": [1]})]
    with recorded(tmp_path, rows) as bag, pytest.raises(DataError, match="'prores' is not read"):
        bag.camera_topic()


def test_deep_images_keep_their_contrast_raw_or_compressed():
    thermal, twelve = np.uint16(29315 + RAMP * 6), np.uint16(RAMP * 16)
    png = {"format": "mono16; png compressed", "data": cv2.imencode(".png", thermal)[1]}
    mosaic = {**messages.image(HEAD, twelve), "encoding": "bayer_rggb16"}
    for kind, fields in ((IMAGE, messages.image(HEAD, thermal)), (PACKED, png), (IMAGE, mosaic)):
        np.testing.assert_allclose(decode_rgb(build(kind, fields))[..., 1], RAMP, atol=2)


def test_a_mosaic_that_was_made_grey_stays_grey():
    grey = cv2.imencode(".png", stripes := np.uint8(RAMP % 2 * 200))[1]
    message = types.SimpleNamespace(format="bayer_rggb8; jpeg compressed mono8", data=grey)
    assert (decode_rgb(message) == stripes[..., None]).all()


def test_of_everything_that_was_recorded_the_best_usable_twins_are_taken(tmp_path):
    empty = {"header": HEAD, "format": "rgb8; compressedDepth png"}
    clipped = {**JPEG, "format": "32FC1; jpeg compressed mono8"}
    rows = [
        ("/cam/color/image_raw/compressed", PACKED, JPEG),
        ("/cam/color/image_raw/compressedDepth", PACKED, empty),
        ("/cam/color/image_raw/theora", THEORA, {"header": HEAD, "data": [1, 2]}),
        ("/cam/color/image_mono", IMAGE, {**COLOUR, "encoding": "mono8"}),
        ("/cam/confidence/map", IMAGE, DEPTH),
        ("/cam/depth/image_raw/compressed", PACKED, clipped),
        ("/cam/depth/image_raw/zstd", PACKED, as_zstd(DEPTH)),
        ("/cam/ir/image_raw", IMAGE, {**COLOUR, "encoding": "16UC1"}),
        ("/debug", IMAGE, {**COLOUR, "encoding": "64FC4"}),
    ]
    with recorded(tmp_path, [*rows * 3, ("/cam/color/image_raw", IMAGE, COLOUR)]) as bag:
        camera = bag.camera_topic()
        assert camera == "/cam/color/image_raw/compressed"  # The raw one lost most frames.
        assert bag.choose_depth(camera) == "/cam/depth/image_raw/zstd" and not bag.losses
        assert decode_rgb(bag.first(bag.camera_topic("/cam/ir/image_raw"))).shape == (64, 64, 3)
        with pytest.raises(DataError, match="not PNG or RVL"):
            bag.choose_depth(camera, "/cam/depth/image_raw/compressed")


@pytest.mark.parametrize(
    ("camera", "own", "other"),
    [
        ("/r1/cam/image", "/r1", "/r2"),
        ("/r1/cam/image", "/r1", "/r10"),
        ("/fleet/ada/image", "/fleet/ada", "/fleet/bob"),
        ("/r1/cam/image", "/r1", ""),
        ("/cam/image", "", "/r2"),
    ],
)
def test_two_robots_transforms_and_depth_never_mix(tmp_path, camera, own, other):
    def link(topic, stamp_s, parent, child, y):
        moved = messages.transform(stamp_s, parent, child, pose(position=(0, y, 0)))
        return topic, TF_TYPE, {"transforms": [moved]}

    rows = [(camera, IMAGE, COLOUR), link(f"{own}/tf_static", 0, "base", "eye", 0.5)]
    rows += [link(f"{other}/tf_static", 0, "base", "eye", 9), (f"{own}/z/depth", IMAGE, DEPTH)]
    rows += [(f"{other}/a/depth", IMAGE, DEPTH)]
    for stamp_s in (1, 2):
        rows += [link(f"{own}/tf", stamp_s, "odom", "base", stamp_s)]
        rows += [link(f"{other}/tf", stamp_s, *pair, 50) for pair in (("odom", "base"), "mo")]
    with recorded(tmp_path, rows) as bag:
        assert CameraTrack(bag, camera).at(1.5)[1, 3] == pytest.approx(2)
        assert bag.choose_depth(camera) == f"{own}/z/depth"


def test_shared_transforms_are_joined_and_doubtful_ones_are_not_guessed(tmp_path):
    def link(topic, parent, child):
        return topic, TF_TYPE, {"transforms": [messages.transform(1, parent, child, np.eye(4))]}

    rows = [link(f"/{name}/tf", "odom", "eye") for name in ("ada", "bob")]
    rows += [link("/tf", "map", "odom"), ("/ada/image", IMAGE, COLOUR), ("/image", IMAGE, COLOUR)]
    with recorded(tmp_path, [*rows, link("/eve/tf", "odom", "eye")]) as bag:
        assert bag.tf_topics("/ada/image") == ["/ada/tf", "/tf"]
        with pytest.raises(DataError, match="Choose with --tf-topic"):
            bag.tf_topics("/image")
        assert bag.tf_topics("/image", "/bob/tf") == ["/bob/tf"]
