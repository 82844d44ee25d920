import contextlib
import json
import re
import signal
import subprocess
import sys

import numpy as np
import psutil
from support.live_page import user_at, write_scene


@contextlib.contextmanager
def serving(**settings):
    command = [sys.executable, "-m", "focal_ros", "search", settings.pop("scene"), "--view"]
    for name, value in settings.items():
        command += [f"--{name.replace('_', '-')}", *map(str, np.atleast_1d(value))]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        try:
            yield (
                child,
                next(it[0] for line in child.stderr if (it := re.search(r"http://[\d.:]+", line))),
            )
            child.send_signal(signal.SIGINT)
            assert "Traceback" not in child.communicate(timeout=60)[1] and child.returncode == 0
        finally:
            child.kill()


def test_a_user_asks_stops_teaches_and_goes_back_to_a_thing(scorer, tmp_path):
    out, examples = tmp_path / "run", tmp_path / "taught"
    settings = {
        **write_scene(tmp_path / "scene.ply"),
        **{"out": out, "examples": examples, "memory": tmp_path / "things.db", "port": 18480},
        **{"prompts": ("teapot", "mug"), "text": "a giraffe", "region": (-0.7, -0.6, 0.7, 0.4)},
        **{"max_speed": 1, "max_acceleration": 4, "max_turn_rate": 3, "max_joint_speed": 4},
        "min_gain_per_m": 1000,  # Only a find moves.
    }
    with serving(**settings) as (child, url), user_at(url, 700, 500) as user:
        sockets = psutil.Process(child.pid).net_connections()
        assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
        assert re.search(r"searched \d+ m²", user.sees("status", "Not found: “a giraffe”"))
        user.enters("What to find", "  ")
        user.sees("warning", "Type what to find")
        assert "click a thing" in user.sees("hint")
        user.presses("Teach", "tab")
        user.enters("Its name", "PN-7")
        user.sees("lesson", "Click the thing in the scene first")

        user.clicks_the_middle()
        user.sees("status", "Found: teapot")
        assert not user.page.locator("#focal-hint, #focal-warning").count()
        user.presses("Teach")
        user.sees("status", "Learned “PN-7”")
        assert list(examples.glob("PN-7/*/sides.json"))

        user.presses("Remembered", "tab")
        user.sees("remembered", "Last seen")
        user.presses("Thing", "combobox")
        user.page.get_by_role("option", name="teapot").first.click()
        user.presses("Go to it")
        user.sees("status", "Found: teapot")
        user.presses("Legend", "tab")
        user.sees_marks("Found", "Target", "Path")

        user.enters("What to find", "a coin")  # So small a thing takes a long search.
        user.sees("status", "Looking for “a coin”.*Driven")
        user.sees_the_picture_change()
        user.enters("What to find", "<b>a</b> *key* pen")
        user.sees("status", r"Looking for “<b>a</b> \*key\* pen”.*Driven")
        user.presses("Stop")
        user.sees("status", "^Stopped")
    folders = [out, *sorted(out.glob("search-*"))]
    outcomes = [json.loads((each / "result.json").read_text())["outcome"] for each in folders]
    assert outcomes == ["not_found", "found", "found", "found", "preempted", "cancelled"]
