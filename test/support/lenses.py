"""What a real lens would draw, by OpenCV's forward model, for checking that it is undone."""

import cv2
import numpy as np

from focal_ros.geometry.camera import Pinhole
from focal_ros.recordings import messages

SENSOR = Pinhole(640, 480, 400.0, 410.0, 330.0, 235.0)
SPOT = np.array([0.9, -0.5, 2.0])
MODELS = {
    "plumb_bob": (-0.3, 0.1, 0.002, -0.003, 0.0),
    "rational_polynomial": (0.5, -0.1, 0.001, 0.001, 0.01, 0.8, 0.02, 0.01),
    "equidistant": (0.0, 0.0, 0.0, 0.0),
}


def info(head, model="plumb_bob", camera=SENSOR, **more):
    optics = {"distortion_model": model, "d": np.array(MODELS[model])}
    return {**messages.camera_info(head, camera), **optics, **more}


def drawn_at(model, camera=SENSOR):
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    optics = (np.zeros(3), np.zeros(3), camera.matrix, np.array(MODELS[model]))
    return project(SPOT[None, None], *optics)[0].ravel()


def spot_images(pixel, width=640, height=480, radius=10):
    """Return a white spot on black, and depth in which it stands before a wall."""
    rows, columns = np.ogrid[:height, :width]
    spot = np.hypot(columns - pixel[0], rows - pixel[1]) < radius
    return np.dstack([np.uint8(255 * spot)] * 3), np.float32(np.where(spot, SPOT[2], 5))


def spot_in(frame):
    """Return where a frame's picture and depth put the spot, in the world."""
    bright, near = frame.rgb[..., 0] > 127, frame.depth_m < 3
    assert (bright & near).sum() > 0.7 * (bright | near).sum()
    point = frame.camera.lift(frame.depth_m)[bright & near].mean(0)
    return (frame.stance.T_world_optical @ [*point, 1])[:3]
