"""Each benchmark runs on a sliver of the data and reports what it promises."""

import functools
import json

import pytest

from focal_ros.bench.trajectory import probes
from focal_ros.nodes.startup.environment import ros_problem
from focal_ros.trajectory.settings import TrainingConfig


@pytest.fixture
def bench(focal, data):
    def run(*words):
        status, out, err = focal("bench", *words, "--data", data, "--json")
        assert status == 0, err
        return json.loads(out)

    return run


def test_scoring(bench):
    table = bench("scoring", "--photos", 16)
    assert (
        table["ours"]["ms"] > 0
        and abs(table["ours"]["accuracy"] - table["open_clip_fp32"]["accuracy"]) < 0.07
    )


def test_render(bench):
    table = bench("render", "--poses", 1)
    assert min(table[f"{scene}/ours"]["psnr_db"] for scene in ("plant", "apartment")) > 40
    assert table["apartment_x10/ours"]["memory_mb"] < 4000


def test_frost(bench):
    table = bench("frost", "--photos", 1, "--severe", "--models", "resnet50", "--only", "accuracy")
    assert {
        f"resnet50/{method}" for method in ("unadapted", "generic", "per_batch", "frost", "told")
    } < table.keys()
    assert table["resnet50/right_group"]["accuracy_4_5"] > 0.7
    table = bench("frost", "--photos", 1, "--models", "clip", "--only", "cameras", "real")
    assert (
        table["cameras/clip/flagged"]["accuracy"] > table["cameras/clip/flagged"]["accuracy_clean"]
    )
    assert table["real/resnet50"]["flagged_dark"] > table["real/resnet50"]["flagged_day_and_sharp"]


def test_answers(bench):
    table = bench("answers", "--objects", 1, "--rooms", 1)
    assert table["listed/2"]["found"] == 1 and table["empty/2"]["found"] == 0


def test_search(bench, tmp_path, monkeypatch):
    for name, value in {
        "cluttered.STARTS": 1,
        "open_air.STARTS": 1,
        "reference._RANDOM": 8,
        "reference._GUIDED": 2,
    }.items():
        monkeypatch.setattr(f"focal_ros.bench.search.{name}", value)
    table = bench(
        "search",
        "--objects",
        1,
        "--placements",
        1,
        "--answer-model",
        "",
        "--plot",
        tmp_path / "plot.png",
    )
    for setting in ("open", "cluttered"):
        for method in (
            "stay",
            "random",
            "orbit",
            "orbit_equal",
            "focal_reference",
            "ours",
            "ours_imagined",
            "oracle",
        ):
            assert {"accuracy", "moves", "travel_m"} < table[f"{setting}/{method}"].keys()
        assert (
            table[f"{setting}/stay"]["travel_m"] == 0
            and table[f"{setting}/ours_imagined"]["moves"] <= 2
        )
    assert table["cluttered/ours"]["collisions"] == 0 and (tmp_path / "plot.png").exists()


def test_replay(bench):
    table = bench("replay", "--frames", 4)
    assert table["1080p/jpeg"]["share_of_bare"] > 0 and table["command/x10"]["memory_mb"] > 100


@pytest.mark.skipif(bool(ros_problem()), reason="needs ROS")
def test_pipeline(bench):
    table = bench("pipeline", "--only", "latency", "--seconds", 1)
    assert 0 < table["1080p/best_effort"]["ms"] <= table["1080p/best_effort"]["ms_p99"]


@pytest.mark.skipif(bool(ros_problem()), reason="needs ROS")
def test_transport(bench):
    assert 0 < bench("transport", "--frames", 20)["vga/best_effort"]["delivered"] <= 1


def test_canonicalize(bench):
    table = bench("canonicalize", "--photos", 2, "--only", "rotation", "contrast", "cifar", "night")
    assert table["rotation/true_inverse"]["right_angle"] == 1
    assert table["contrast/ours"]["evaluations"] <= table["contrast/published"]["evaluations"] / 3
    assert {"cifar/both", "night/ours"} < table.keys()


def test_batclip(bench):
    table = bench("batclip", "--images", 8, "--only", "batched", "correlated", "clean", "time")
    for method in ("zero_shot", "tent", "batclip", "ours"):
        assert all(
            0 <= table[f"{each}/{method}"]["accuracy"] <= 1 for each in ("clean", "correlated")
        )
        assert table[f"batched/{method}"]["ms"] > 0
    assert table["batched/batclip"]["accuracy"] == pytest.approx(
        table["batched/zero_shot"]["accuracy"], abs=0.1
    )


def test_slots(bench):
    table = bench("slots", "--scenes", 1, "--only", "accuracy", "inventory")
    for form in ("image", "multiview", "points"):
        assert all(
            0 < table[f"{form}/{m}"]["fg_ari"] <= 1 for m in ("clustering", "direct", "adapted")
        )
    assert (
        table["multiview/adapted"]["new_view_psnr_db"] > 10
        and table["inventory/adapted"]["recall"] > 0
    )


def test_trajectory(bench, monkeypatch):
    brief = functools.partial(TrainingConfig, steps=20)
    monkeypatch.setattr("focal_ros.bench.trajectory.TrainingConfig", brief)
    monkeypatch.setattr(probes, "evaluate", functools.partial(probes.evaluate, steps=60))
    table = bench("trajectory", "--objects", 2, "--seeds", 1, "--only", "eth80")
    for method in ("frozen", "vicreg", "trajectory"):
        assert {"semantic", "absolute_pose", "relative_pose", "relative_pose_unseen"} < table[
            method
        ].keys()
    assert table["trajectory"]["relative_pose"] > 2 / 24


@pytest.mark.skipif(bool(ros_problem()), reason="needs ROS")
def test_system(bench):
    table = bench("system", "--objects", 1, "--own-labels", "--methods", "full", "fixed")
    assert table["full"]["aborted"] == table["full"]["collided"] == table["fixed"]["travel_m"] == 0
    assert {"accuracy", "accuracy_ci95", "seconds", "over_fixed"} < table["full"].keys()


def test_entries(bench):
    table = bench("entries", "--only", "python")
    assert all(row["ms_4k"] > 0 for row in table.values()) and "python/ViewScorer" in table
