"""What a stranger installs: a wheel that is built from the sdist, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_and_searches_with_no_network(tmp_path, scorer):
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    clone = shutil.copytree(ROOT, tmp_path / "clone", ignore=litter)
    tracked = [str(file.relative_to(clone)) for file in clone.rglob("*") if file.is_file()]
    build = [sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check", "clone"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "clone/dist").glob("*.whl"))) as wheel:
        packed = {name.rpartition("share/focal_ros/")[2] for name in wheel.namelist()}
        wheel.extractall(site := tmp_path / "site")
    assert {
        name for name in tracked if name.startswith(("focal_ros/", "config/", "launch/"))
    } <= packed
    # Built without the ROS wheels, it could be taken to a machine that has none.
    metadata = PathDistribution(next(site.glob("*.dist-info")))
    (refusal,) = (Requirement(line) for line in metadata.requires if "==0+" in line)
    here = {
        "extra": "ros",
        "sys_platform": "linux",
        "platform_machine": "x86_64",
        "python_version": "3.14",
    }
    changes = [{}, {"python_version": "3.15"}, {"platform_machine": "aarch64"}]
    assert [refusal.marker.evaluate(here | change) for change in changes] == [False, True, True]

    code = """
import socket, sys
socket.socket.connect = socket.getaddrinfo = lambda *_: sys.exit('went online')
from focal_ros.cli import main
assert main.__file__.startswith(sys.argv[1])
main.main(['search', '--json'])
"""
    output = subprocess.check_output(
        [sys.executable, "-c", code, site], cwd=site, env={**os.environ, "PYTHONPATH": str(site)}
    )
    assert json.loads(output)["label"] == "teapot"


def test_the_constraints_pin_every_requirement_by_name_and_version_alone():
    text = (ROOT / "constraints.txt").read_text()
    pins = dict(
        re.fullmatch(r"([\w-]+)==([\w.]+)", line).groups()
        for line in text.splitlines()
        if line[0] != "#"
    )
    files = (
        (ROOT / "setup.py")
        .read_text()
        .partition("install_requires=[")[2]
        .partition("extras_require")[0]
    )
    files += (ROOT / "pyproject.toml").read_text().partition("requires = [")[2].partition("\n]")[0]
    for needed in map(Requirement, re.findall(r'^ +"(.+)",', files, re.MULTILINE)):
        if not needed.marker or needed.marker.evaluate():
            assert pins[canonicalize_name(needed.name)] in needed.specifier, "make constraints"


@pytest.mark.skipif(not shutil.which("rosdep"), reason="needs rosdep")
def test_rosdep_is_given_every_ros_package_that_we_import(tmp_path):
    (tmp_path / "index.yaml").write_text("{type: index, version: 4, distributions: {}}")
    (tmp_path / "rules.yaml").write_text("{}")
    (tmp_path / "ours.list").write_text(f"yaml {(tmp_path / 'rules.yaml').as_uri()}")
    environment = {
        **{"PATH": os.environ["PATH"], "ROS_HOME": tmp_path, "ROSDEP_SOURCE_PATH": tmp_path},
        "ROSDISTRO_INDEX_URL": (tmp_path / "index.yaml").as_uri(),
    }
    shutil.copy(ROOT / "package.xml", tmp_path)
    subprocess.run(["rosdep", "update"], env=environment, check=True)
    keys = subprocess.check_output(
        ["rosdep", "keys", "--from-paths", tmp_path], env=environment, text=True
    )
    source = "".join(file.read_text() for file in (ROOT / "focal_ros").rglob("*.py"))
    pattern = r"^ *(?:from|import) (rclpy|launch\w*|\w+_(?:msgs|srvs|interfaces))\b"
    imported = set(re.findall(pattern, source, re.MULTILINE))
    assert "rclpy" in imported and imported - set(keys.split()) <= {"nav2_msgs", "vision_msgs"}
