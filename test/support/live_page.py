"""A small scene, and the live page as a user handles it."""

import contextlib
import io
import re

import cv2
import numpy as np
from PIL import Image

from focal_ros.sim import props
from focal_ros.sim.room import put
from focal_ros.sim.shapes import box, lit, panel
from focal_ros.splats.gaussians import concatenate
from support.browser import page_at
from support.splats import stored_fields, write_ply


def write_scene(path):
    """A teapot on a plinth, where the page's camera looks; returns the settings for it."""
    floor = panel((-2, -2, 0), (4, 0, 0), (0, 4, 0), (0.6, 0.6, 0.6), 0.05)
    plinth = box((0.6, 0.6, 0.2), (0.85, 0.85, 0.8), 0.03)
    teapot = put(props.teapot(), 0, 0, 0.2)
    write_ply(path, stored_fields(concatenate([lit([floor, *plinth]), teapot])))
    layout = {"up": "+z", "floor": 0, "scale": 1, "start": (0, -1.4, 90)}
    return {"scene": path, **layout, "max_gaussians": 1000}


class User:
    def __init__(self, page):
        self.page = page

    def sees(self, name, words=""):
        """Wait for an element to match a pattern, and return its text."""
        return self.page.locator(f"#focal-{name}").filter(has_text=re.compile(words)).inner_text()

    def enters(self, field, text):
        box = self.page.locator("form", has_text=field).get_by_role("textbox")
        box.fill(text[:-2])
        box.press_sequentially(text[-2:] + "\n")

    def presses(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click(force=True)

    def clicks_the_middle(self):
        view = self._view()
        self.page.mouse.click(view["x"] + view["width"] / 2, view["y"] + view["height"] / 2)

    def sees_the_picture_change(self):
        picture = self.page.locator("img[src^='blob:']").first
        before = picture.get_attribute("src")
        picture.and_(self.page.locator(f":not([src='{before}'])")).wait_for()

    def sees_marks(self, *meanings):
        """Wait until the scene shows the hue that the legend gives to each meaning."""
        signs = (
            self.page.locator("#focal-legend li", has_text=re.compile(f"^.{each}$"))
            for each in meanings
        )
        colours = [re.findall(r"\d+", each.locator("b").get_attribute("style")) for each in signs]
        hues = cv2.cvtColor(np.array([colours], int).astype(np.uint8), cv2.COLOR_RGB2HSV)[0, :, 0]
        for _ in range(20):
            shot = Image.open(io.BytesIO(self.page.screenshot(clip=self._view())))
            hsv = cv2.cvtColor(np.asarray(shot.convert("RGB")), cv2.COLOR_RGB2HSV).astype(int)
            if (near := (abs(hsv[hsv[..., 1] > 110, :1] - hues) <= 10).any(0)).all():
                return
            self.page.wait_for_timeout(200)
        raise AssertionError(dict(zip(meanings, near, strict=True)))

    def _view(self):
        return self.page.locator("canvas[data-engine]").bounding_box()


@contextlib.contextmanager
def user_at(url, width, height):
    """Few pixels keep software WebGL fast. The page must fetch nothing from elsewhere."""
    with page_at(f"{url}/?fixedDpr=0.5", width, height) as (page, requests):
        page.add_style_tag(content=".mantine-Notification-root { display: none }")
        yield User(page)
    assert all(request.startswith((url, "blob:", "data:")) for request in requests)
