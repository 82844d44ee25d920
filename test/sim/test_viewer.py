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


def test_the_page_shows_a_search_and_takes_a_click_and_a_text(scorer):
    command = [
        sys.executable,
        "-m",
        "focal_ros",
        "search",
        "--view",
        "--port",
        "18480",
        "--max-moves",
        "3",
    ]
    with (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as child,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(child.kill)
        url = next(
            found[0]
            for line in child.stderr
            if (found := re.search(r"http://127\.0\.0\.1:\d+", line))
        )
        listening = [
            each.laddr.ip
            for each in psutil.Process(child.pid).net_connections()
            if each.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"] and "teapot" in child.stdout.readline()

        with page_at(url) as (page, requests):
            status = page.locator("#focal-status")
            status.filter(has_text="found: teapot").wait_for()
            for _ in range(30):  # The splats appear once the page has sorted them.
                pixels = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)
                if (wooden := np.mean(pixels[..., 0] - pixels[..., 2] > 40)) > 0.2:
                    break
                page.wait_for_timeout(500)
            assert wooden > 0.2
            page.mouse.click(300, 330)
            assert "moves" in child.stdout.readline()
            page.locator("input[type=text]").first.fill("<b>football</b>")
            page.get_by_role("button", name="Go", exact=True).click()
            status.filter(has_text="<b>football</b>").wait_for()
        assert all(request.startswith((url, "blob:", "data:")) for request in requests)
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == 0
