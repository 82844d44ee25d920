import argparse

import numpy as np
import pytest
from support.ros import running

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from focal_ros.msg import Canonical, ViewEmbedding, ViewScore
from focal_ros.srv import StateFile
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import SetBool, Trigger

from focal_ros.bench.batclip.streams import load
from focal_ros.files import write_image
from focal_ros.recordings.images import decode_rgb


def test_a_rolled_camera_is_repaired_for_other_models(tmp_path, things, scorer):
    write_image(tmp_path / "0.png", np.rot90(things["teapot"]))
    camera = {"source": str(tmp_path), "fov_deg": 60, "rate_hz": 5.0}
    with running(
        {"camera": camera, "focal": {"vary": ["rotation"], "answer_model": ""}}, "robot"
    ) as ros:
        kinds = {"image": Image, "camera_info": CameraInfo, "transform": Canonical}
        seen = [ros.collect(kind, f"focal/repaired/{name}") for name, kind in kinds.items()]
        seen += [
            ros.collect(ViewScore, "focal/score"),
            ros.collect(ViewEmbedding, "focal/embedding"),
        ]
        ros.until(lambda: all(seen))
    image, info, transform, score, embedded = (each[-1] for each in seen)
    np.testing.assert_array_equal(decode_rgb(image), things["teapot"])
    assert (info.width, info.height, score.labels[0]) == (320, 240, "teapot")
    assert (transform.names, list(transform.values)) == (["rotation_deg"], [270])
    assert (
        np.linalg.norm(embedded.embedding) == pytest.approx(1)
        and embedded.rotation_from_best_deg < 1
    )
    assert transform.header.frame_id == image.header.frame_id != ""


def test_batclip_learns_in_the_background_and_obeys_its_services(tmp_path, data, scorer):
    cifar = load(argparse.Namespace(data=data, images=200), "cifar10")
    for index, image in enumerate(cifar.images):
        write_image(tmp_path / f"frames/{index}.png", image)
    camera = {"source": str(tmp_path / "frames"), "rate_hz": 8.0}
    focal = {"batclip": True, "prompts": list(cifar.names), "frost": False, "answer_model": ""}
    with running({"camera": camera, "focal": focal}, "robot") as ros:
        reports = ros.collect(DiagnosticArray, "/diagnostics")

        def reported(key, condition):
            reports.clear()
            values = lambda: (v for report in reports for v in report.status[0].values)  # noqa: E731
            ros.until(lambda: any(v.key == key and condition(v.value) for v in values()), 240)

        def call(kind, name, **fields):
            return ros.call(kind, f"focal/batclip/{name}", kind.Request(**fields))

        reported("batclip_steps", lambda steps: int(steps) > 0)
        assert call(SetBool, "freeze", data=True).success
        reported("batclip_state", lambda state: state == "frozen")
        path = str(tmp_path / "state.safetensors")
        assert call(StateFile, "save", path=path).success and call(Trigger, "reset").success
        reported("batclip_steps", lambda steps: steps == "0")
        failed = call(StateFile, "load", path="/missing.safetensors")
        assert not failed.success and "/missing.safetensors" in failed.message
        assert call(StateFile, "load", path=path).success
        reported("batclip_steps", lambda steps: int(steps) > 0)
        assert ros.set("focal", prompts=["mug", "bowl"]).successful
        scores = ros.collect(ViewScore, "focal/score")
        ros.until(lambda: scores and "mug" in scores[-1].labels)
    assert sum(scores[-1].probabilities) == pytest.approx(1, abs=1e-4)
