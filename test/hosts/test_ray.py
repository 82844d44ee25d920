"""A real Ray cluster, on a host of its own."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from support.hosts import on, two_hosts

from focal_ros.recordings import messages
from focal_ros.recordings.recorder import Recorder

pytest.importorskip("ray")
ADDRESS = "10.77.0.1:6379"
TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


class Cluster:
    def __init__(self, host, head):
        self.host, self.head = host, head

    def focal(self, *words):
        command = on(self.host, sys.executable, "-m", "focal_ros", *words, "--ray-address", ADDRESS)
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env={**os.environ, **TOKEN}
        )

    def kill_a_busy_worker(self, driver):
        while driver.poll() is None:
            for child in psutil.Process(self.head.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if "ray::_numbered" in " ".join(child.cmdline()):
                        return child.kill()
            time.sleep(0.05)
        pytest.fail("no worker took a job")


@pytest.fixture(scope="module")
def cluster(scorer):
    with two_hosts() as (host, _), tempfile.TemporaryDirectory() as folder:
        start = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--head",
            "--block",
            "--num-cpus=2",
        ]
        start += ["--node-ip-address=10.77.0.1", "--disable-usage-stats", f"--temp-dir={folder}"]
        start += ["--include-dashboard=false", f"--object-store-memory={10**8}"]
        with subprocess.Popen(
            on(host, *start),
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            env={**os.environ, "PYTHONUNBUFFERED": "1", **TOKEN},
        ) as head:
            try:
                assert any("Ray runtime started" in line for line in head.stdout)
                yield Cluster(host, head)
            finally:
                for child in psutil.Process(head.pid).children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        child.kill()
                os.killpg(head.pid, signal.SIGKILL)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder): file.read_bytes() for file in files}


def test_bags_survive_a_killed_worker_and_equal_a_single_process(cluster, focal, tmp_path, things):
    bags = [tmp_path / name for name in ("monday/run.mcap", "tuesday/run.mcap", "é.mcap")]
    for bag, rgb in zip(bags, things.values(), strict=True):
        with Recorder(bag) as recorder:
            for index in range(1, 20):
                fields = messages.image(messages.header(index, "eye"), rgb[:, index:])
                recorder.write("/image", "sensor_msgs/msg/Image", index, fields)
    assert focal("replay", *bags, "--out", tmp_path / "here")[0] == 0
    with cluster.focal("replay", *bags, "--out", tmp_path / "there") as driver:
        cluster.kill_a_busy_worker(driver)
        assert driver.stdout.read().count("Scored 19 frames") == 3
    assert driver.returncode == 0 and contents(tmp_path / "there") == contents(tmp_path / "here")

    (tmp_path / "there/é.mcap/summary.json").unlink()
    with cluster.focal("replay", *bags, "--out", tmp_path / "there", "--resume") as driver:
        kept, scored, _ = driver.stdout.read().splitlines()
    assert "2 of 3" in kept and "é.mcap" in scored


def test_the_search_benchmark_equals_a_single_process_and_resumes(cluster, focal, data):
    words = ["bench", "search", "--data", data, "--json", "--objects", 1, "--setting", "open"]
    words += ["--methods", "stay", "--seed", 9]

    def untimed(output):
        rows = json.loads(output).items()
        return {key: {k: v for k, v in row.items() if "_ms" not in k} for key, row in rows}

    alone = focal(*words)[1]
    with cluster.focal(*words) as driver:
        cluster.kill_a_busy_worker(driver)
        spread = driver.stdout.read()
    _, resumed, said = focal(*words, "--resume")
    assert untimed(spread) == untimed(alone) and resumed == spread and "1 of 1 are kept" in said
