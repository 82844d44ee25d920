"""One `focal` node, and every kind of camera that may publish to it."""

import contextlib
import itertools

import cv2
import numpy as np
import pytest
from support.ros import diagnosed, running
from support.transports import as_zstd, video

# isort: split
from focal_ros.msg import ViewScore
from sensor_msgs.msg import CompressedImage, Image

from focal_ros.nodes.ros import FRAMES, SENSOR, send
from focal_ros.recordings import messages

_STAMPS = itertools.count(1)


@pytest.fixture(scope="module")
def ros(scorer):
    with running(
        {"focal": {"frost": False, "answer_model": "", "image_topic": "eye/image"}}, "robot"
    ) as client:
        client.scores = client.collect(ViewScore, "focal/score")
        yield client


@contextlib.contextmanager
def camera(ros, kind=Image, topic="eye/image", qos=FRAMES):
    publisher = ros.node.create_publisher(kind, topic, qos)
    yield publisher
    ros.node.destroy_publisher(publisher)


def score_of(ros, publisher, fields, stamp_s=None):
    header = messages.header(next(_STAMPS) if stamp_s is None else stamp_s, f"eye{next(_STAMPS)}")

    def answered():
        send(publisher, {**fields, "header": header})
        ros.spin(0.05)
        return [each for each in ros.scores if each.header.frame_id == header["frame_id"]]

    score = ros.until(answered)[0]
    assert score.header.stamp.sec == header["stamp"]["sec"]
    return score


def encoded(rgb, encoding):
    height, width = rgb.shape[:2]
    planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    chroma = planes[height:].reshape(2, -1).T
    if encoding.startswith("bayer"):
        channels = np.reshape(["rgb".index(c) for c in encoding[6:10]], (2, 2))
        pixels = np.take_along_axis(rgb, np.tile(channels, (height // 2, width // 2))[..., None], 2)
    elif encoding.startswith("nv"):
        order = 1 if encoding == "nv12" else -1
        pixels = np.vstack([planes[:height], chroma[:, ::order].reshape(-1, width)])
    else:
        codes = {"bgr8": "BGR", "rgba8": "RGBA", "yuv422": "YUV_UYVY", "yuv422_yuy2": "YUV_YUY2"}
        pixels = cv2.cvtColor(rgb, getattr(cv2, f"COLOR_RGB2{codes[encoding]}"))
    rows = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (0, 16)))
    return {
        "encoding": encoding,
        "height": height,
        "width": width,
        "step": rows.shape[1],
        "data": rows.ravel(),
    }


def test_silence_is_explained(ros):
    with camera(ros, topic="other/image"):
        assert "set image_topic" in diagnosed(ros, "Images are on /robot/other/image")
    with camera(ros):
        assert "test (sensor_msgs/msg/Image, RELIABLE)" in diagnosed(ros, "driver has stalled")


def test_every_encoding_and_size_gives_the_same_energy(ros, things, scorer):
    rgb = cv2.resize(things["teapot"], (640, 480), interpolation=cv2.INTER_CUBIC)
    patterns = [f"bayer_{order}8" for order in ("rggb", "bggr", "gbrg", "grbg")]
    expected = scorer.energy([rgb])[0]
    with camera(ros, qos=SENSOR) as publisher:
        for encoding in ("bgr8", "rgba8", "yuv422", "yuv422_yuy2", "nv12", "nv21", *patterns):
            score = score_of(ros, publisher, encoded(rgb, encoding))
            assert score.energy == pytest.approx(expected, abs=2e-3) and score.labels[0] == "teapot"
        small = messages.image(None, things["banana"])
        assert score_of(ros, publisher, small, stamp_s=0).labels[0] == "banana"
        timer = ros.node.create_timer(
            0.1, lambda: send(publisher, {**small, "header": {}, "step": 9})
        )
        assert "step 9" in diagnosed(ros, "is usable")
        ros.node.destroy_timer(timer)


def test_a_compressed_camera_is_found_and_answered_in_vision_msgs(ros, things):
    kind = pytest.importorskip("vision_msgs.msg").Classification
    answers = ros.collect(kind, "focal/classification")
    with camera(ros, CompressedImage, "eye/image/compressed") as publisher:
        fields = messages.compressed_image(None, things["soccer ball"])
        ros.until(lambda: score_of(ros, publisher, fields) and answers)
    assert answers[-1].results[0].class_id == "soccer ball" and answers[-1].header.stamp.sec


def test_video_and_zstd_score_as_the_raw_picture_does(ros, things):
    rgb = things["teapot"]
    with camera(ros) as publisher:
        raw = score_of(ros, publisher, image := messages.image({}, rgb))
    ((_, keyframe),) = video([rgb], tune="zerolatency", crf="8")
    for name, fields in (
        ("compressed", {"format": "h264", "data": keyframe}),
        ("zstd", as_zstd(image)),
    ):
        with camera(ros, CompressedImage, f"eye/image/{name}") as publisher:
            score = score_of(ros, publisher, fields)
        assert score.labels[0] == raw.labels[0] and abs(score.energy - raw.energy) < 0.02
