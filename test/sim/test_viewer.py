import contextlib
import io
import re
import signal
import subprocess
import sys

import numpy as np
import psutil
from PIL import Image
from support.browser import page_at
from support.splats import write_small_scene


def shares(page):
    """How much of the 3D view is brown floor, and how much is a green candidate."""
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)[:, :460]
    red, green, blue = np.moveaxis(pixels[150:480], -1, 0)
    return np.mean(red - blue > 60), np.mean(green - np.maximum(red, blue) > 40)


def test_the_page_shows_a_search_and_takes_a_click_and_a_text(scorer, tmp_path):
    write_small_scene(tmp_path / "scene.ply")
    flags = "--up=+z --floor 0 --scale 1 --start -1 0 0 --target 0.5 0 0.25 --view --port 18480"
    flags += " --max-moves 1 --sure-confidence 1 --max-speed 2 --max-acceleration 4"
    command = [sys.executable, "-m", "focal_ros", "search", tmp_path / "scene.ply", *flags.split()]
    with contextlib.ExitStack() as stack:
        child = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        )
        stack.callback(child.kill)
        url = next(
            found[0]
            for line in child.stderr
            if (found := re.search(r"http://127\.0\.0\.1:\d+", line))
        )
        sockets = psutil.Process(child.pid).net_connections()
        assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]

        with page_at(url) as (page, requests):
            status = page.locator("#focal-status")
            status.filter(has_text="moves").wait_for()
            for _ in range(30):  # The scene fades in.
                if (seen := shares(page))[0] > 0.3:
                    break
                page.wait_for_timeout(300)
            assert seen[0] > 0.3 and seen[1] > 0
            first = status.inner_text()
            page.mouse.click(200, 420)
            status.filter(has_text="moves", has_not_text=first).wait_for()
            page.get_by_role("textbox").first.fill("<b>ball</b>")
            page.get_by_role("button", name="Go", exact=True).click()
            status.filter(has_text="<b>ball</b>").wait_for()
        assert all(request.startswith((url, "blob:", "data:")) for request in requests)
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == 0
