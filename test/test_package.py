"""What a stranger installs: a wheel that is built from the sdist, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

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
