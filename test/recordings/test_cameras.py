import contextlib
import itertools
import shutil
import subprocess

import cv2
import numpy as np
import pytest

from focal_ros.errors import DataError, SettingError
from focal_ros.recordings.calibration import Calibration
from focal_ros.recordings.cameras import CameraConfig, Source

RTSP_SERVER = """
import gi
gi.require_version('GstRtspServer', '1.0')
from gi.repository import GLib, Gst, GstRtspServer as Rtsp
Gst.init(None)
server, factory = Rtsp.RTSPServer(address='127.0.0.1', service='0'), Rtsp.RTSPMediaFactory()
factory.set_launch('videotestsrc pattern=red is-live=true ! video/x-raw,format=I420 '
                   '! jpegenc ! rtpjpegpay name=pay0')
server.get_mount_points().add_factory('/red', factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
"""


def first(source, count=2, **settings):
    with contextlib.closing(Source(CameraConfig(source, **settings)).frames()) as frames:
        return list(itertools.islice(frames, count))


def is_red(frame):
    return abs(frame.mean((0, 1)) - (255, 0, 0)).max() < 30


def test_a_video_file(tmp_path):
    writer = cv2.VideoWriter(
        str(tmp_path / "a video!.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (64, 48)
    )
    for _ in range(5):
        writer.write(np.full((48, 64, 3), (0, 0, 255), np.uint8))
    writer.release()
    source = Source(CameraConfig(tmp_path / "a video!.avi"))
    frames = list(source.frames())
    assert len(frames) == 5 and is_red(frames[0]) and source.rate_hz == 25 and not source.live


@pytest.mark.skipif(not shutil.which("gst-launch-1.0"), reason="GStreamer is not installed")
def test_a_gstreamer_pipeline():
    frames = first(
        "videotestsrc pattern=red ! videoconvert ! appsink drop=true", width=66, height=50
    )
    assert frames[1].shape == (50, 66, 3) and is_red(frames[1][10:40, 10:50])
    with pytest.raises(DataError, match="has ended"):
        first("nosuchsrc ! videoconvert")


def test_an_rtsp_stream():
    with subprocess.Popen(
        ["/usr/bin/python3", "-c", RTSP_SERVER], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            if not (port := server.stdout.readline().strip()):
                pytest.skip("needs python3-gi and gir1.2-gst-rtsp-server-1.0")
            assert is_red(first(f"rtsp://127.0.0.1:{port}/red")[1])
        finally:
            server.kill()


def test_a_v4l2_device_is_asked_for_the_size(monkeypatch):
    opened = []

    class Webcam:
        def __init__(self, *arguments):
            opened.append(arguments)
            self.get, self.release = lambda _: 30, lambda: None
            self.read = lambda: (True, np.full((240, 320, 3), (0, 0, 255), np.uint8))

    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    assert is_red(first("/dev/null", width=320, height=240)[0])
    assert opened == [
        ("/dev/null", cv2.CAP_V4L2, (cv2.CAP_PROP_FRAME_WIDTH, 320, cv2.CAP_PROP_FRAME_HEIGHT, 240))
    ]


def test_missing_sources_and_passwords():
    with pytest.raises(DataError, match="/dev/video93 does not exist"):
        Source(CameraConfig(93))
    assert "s3cr" not in Source(CameraConfig("rtsp://me:s3cr@t!@127.0.0.1/a")).name


def test_a_calibration_file(tmp_path):
    text = (
        "image_width: 64\nimage_height: 48\ncamera_matrix: {data: [50., 0, 31, 0, 51, 24, 0, 0, "
        "1]}\n"
    )
    (path := tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(SettingError, match="distortion_coefficients"):
        Calibration.read(path)
    path.write_text(text + "distortion_coefficients: {data: [0.1, 1e-3, 0, 0, 0]}\n")
    assert Calibration.read(path).camera.fy == 51 and Calibration.read(path).distortion[:2] == (
        0.1,
        0.001,
    )


STEREO = """image_width: 64
image_height: 48
camera_matrix: {rows: 3, cols: 3, data: [54, 0, 31.5, 0, 54, 23.5, 0, 0, 1]}
distortion_coefficients: {rows: 1, cols: 5, data: [-0.4, 0.15, 0, 0, 0]}
rectification_matrix: {data: [0.96, 0, 0.28, 0, 1, 0, -0.28, 0, 0.96]}
projection_matrix: {data: [42, 0, 29.5, -5, 0, 42, 23.5, 0, 0, 0, 1, 0]}
"""


def test_a_calibration_is_published_whole_at_the_size_of_the_image(tmp_path):
    (path := tmp_path / "right.yaml").write_text(STEREO)
    info = Calibration.read(path).message({}, 128, 96)
    assert info["r"][:3] == (0.96, 0, 0.28) and info["d"][0] == -0.4
    np.testing.assert_allclose(info["k"][:6], [108, 0, 63.5, 0, 108, 47.5])
    np.testing.assert_allclose(info["p"][:8], [84, 0, 59.5, -10, 0, 84, 47.5, 0])
    with pytest.raises(DataError, match="another shape"):
        Calibration.read(path).message({}, 128, 72)


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("31.5, 0, 54", "31,5, 0, 54", "9 numbers with decimal points"),
        ("-0.4", "-0,4", "5 numbers with decimal points"),
        ("54, 0, 31.5, 0, 54, 23.5, 0, 0, 1", "54, 0, 0, 0, 54, 0, 31.5, 23.5, 1", "transposed"),
        ("image_width", "distortion_model: omni\nimage_width", "'omni' is unknown"),
    ],
)
def test_a_mistyped_calibration_is_refused(tmp_path, right, wrong, words):
    (path := tmp_path / "right.yaml").write_text(STEREO.replace(right, wrong))
    with pytest.raises(SettingError, match=words):
        Calibration.read(path)
