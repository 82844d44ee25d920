import contextlib
import itertools
import shutil
import subprocess

import cv2
import numpy as np
import pytest

from focal_ros.errors import DataError, SettingError
from focal_ros.recordings.cameras import Calibration, CameraConfig, Source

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
