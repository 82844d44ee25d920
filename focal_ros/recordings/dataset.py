"""Writes a nerfstudio data set from a bag."""

import dataclasses
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import trimesh
from PIL import Image

from focal_ros.errors import DataError
from focal_ros.files import atomic, read_image, write_json
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import transform
from focal_ros.recordings import messages
from focal_ros.recordings.bags import INFO_TYPE, Bag
from focal_ros.recordings.depth import SYNC_S, match_depth
from focal_ros.recordings.frames import posed_frames
from focal_ros.recordings.images import is_depth
from focal_ros.recordings.keyframes import keyframes
from focal_ros.recordings.posed_files import T_OPTICAL_OPENGL
from focal_ros.recordings.poses import CameraTrack
from focal_ros.recordings.ros_types import CameraInfo
from focal_ros.settings import Positive, Settings

MAX_KEYFRAMES = 5000

_SEED_VOXEL_M, _SEED_RANGE_M, _MOST_SEEDS = 0.02, 8.0, 500_000


@dataclasses.dataclass(frozen=True)
class ExportConfig(Settings):
    """Which topics to use, and how densely. Topics left out are found if there is no doubt."""

    topic: str = ""
    """The camera's images."""

    info_topic: str = ""
    """Its camera info."""

    depth_topic: str = ""
    """Depth for the seed point cloud; by default any that is registered to the camera."""

    world_frame: str = ""
    """The frame that the scene is in; by default the root of the camera's TF tree."""

    pose_topic: str = ""
    """Take poses from this topic, instead of from TF."""

    pose_of: str = ""
    """What the pose topic tracks: a TF frame, or the camera itself in `optical` or `body` axes."""

    spacing_m: Positive = 0.1
    """A keyframe lies this far from every other, or else `spacing_deg`."""

    spacing_deg: Positive = 10.0
    """The turn that makes a new keyframe."""


def export_dataset(bag_path: Path, folder: Path, config: ExportConfig) -> dict[str, Any]:
    """Write `transforms.json`, `images/` and any seed points into a new folder; return the JSON."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DataError(f"{folder} already exists. Give a new folder.")
    with Bag(bag_path) as bag, atomic(folder) as draft:
        topic = bag.camera_topic(config.topic)
        optical = bag.first(topic).header.frame_id
        poses = CameraTrack(bag, optical, config.world_frame, config.pose_topic, config.pose_of)
        lens = _Lens(info_for(bag, topic, config.info_topic))
        (draft / "images").mkdir(parents=True)
        kept, posed = [], posed_frames(bag, topic, poses, bag.topics[topic].count)
        for index, frame in enumerate(keyframes(posed, config.spacing_m, config.spacing_deg)):
            if index == MAX_KEYFRAMES:
                raise DataError(f"The bag gives over {MAX_KEYFRAMES} keyframes. Raise --spacing-m.")
            name, (rgb, camera) = f"images/frame_{index:05}.jpg", lens.prepare(frame.rgb)
            Image.fromarray(rgb).save(draft / name, quality=97, subsampling=0)
            kept.append(_Keyframe(frame.stamp_s, frame.T_world_optical, camera, draft / name))
        if len(kept) < 2:
            remedy = "Lower --spacing-m, or record more."
            raise DataError(f"The camera moves less than one spacing in {bag_path}. {remedy}")
        entries = [frame.entry() for frame in kept]
        content = {**lens.parameters, "world_frame": poses.world_frame, "frames": entries}
        if len(seeds := _seeds(bag, config.depth_topic, optical, poses, kept)):
            cloud = trimesh.PointCloud(seeds[:, :3], seeds[:, 3:].astype(np.uint8))
            cloud.export(draft / "seeds.ply")
            content["ply_file_path"] = "seeds.ply"
        write_json(draft / "transforms.json", content)
    return content


@dataclasses.dataclass(frozen=True)
class _Keyframe:
    stamp_s: float
    T_world_optical: np.ndarray
    camera: Pinhole
    file: Path

    def entry(self) -> dict[str, object]:
        return {
            "file_path": f"images/{self.file.name}",
            "stamp": self.stamp_s,
            "transform_matrix": (self.T_world_optical @ T_OPTICAL_OPENGL).tolist(),
            "w": self.camera.width,
            "h": self.camera.height,
            "fl_x": self.camera.fx,
            "fl_y": self.camera.fy,
            "cx": self.camera.cx + 0.5,  # nerfstudio puts pixel centres at +0.5.
            "cy": self.camera.cy + 0.5,
        }

    def seeds(self, depth_m: np.ndarray) -> np.ndarray:
        points = self.camera.lift(depth_m, step := max(self.camera.width // 80, 1))
        near = points[..., 2] < _SEED_RANGE_M
        colours = read_image(self.file)[::step, ::step][near]
        return np.hstack([transform(self.T_world_optical, points[near]), colours], dtype=np.float32)


class _Lens:
    """Hands nerfstudio the distortion models that it knows, and removes any other."""

    def __init__(self, info: CameraInfo) -> None:
        self._info, self._remove = info, None
        d = messages.calibration(info, "d")
        model, terms, theirs = info.distortion_model, ["k1", "k2", "p1", "p2", "k3"], "OPENCV"
        if model in ("equidistant", "fisheye"):
            terms, theirs = ["k1", "k2", "k3", "k4"], "OPENCV_FISHEYE"
        elif d.any() and model not in ("plumb_bob", "rational_polynomial", "radtan"):
            raise DataError(f"The distortion model '{model}' is unknown. Record rectified images.")
        elif d[5:].any():
            d, self._remove = d[:0], d
        self.parameters = {"camera_model": theirs, **dict(zip(terms, d.tolist(), strict=False))}

    def prepare(self, rgb: np.ndarray) -> tuple[np.ndarray, Pinhole]:
        camera = messages.read_camera(self._info, rgb.shape[1], rgb.shape[0])
        if camera is None:
            raise DataError("The camera info is uncalibrated. Record with a calibrated camera.")
        if self._remove is not None:
            rgb = cv2.undistort(rgb, camera.matrix, self._remove)
        return rgb, camera


def info_for(bag: Bag, image_topic: str, wanted: str = "") -> CameraInfo:
    """Return the camera info nearest to an image topic by name."""
    choices = bag.of_type(INFO_TYPE)
    folder = messages.info_topic_beside(image_topic).rpartition("/")[0]
    beside = [name for name in choices if name.rpartition("/")[0] == folder and not wanted]
    info = bag.first(bag.choose(wanted, beside or choices, "camera info", "--info-topic"))
    if "rect" in image_topic.removeprefix(folder):  # Rectified images follow P, without distortion.
        k, d, p = "kdp" if hasattr(info, "k") else "KDP"
        matrix = getattr(info, p).reshape(3, 4)[:, :3].ravel()
        info = dataclasses.replace(info, **{k: matrix, d: np.zeros(0)})
    return info


def _seeds(
    bag: Bag, wanted: str, optical: str, poses: CameraTrack, kept: list[_Keyframe]
) -> np.ndarray:
    """Return rows of x, y, z, r, g, b from the depth images that were taken with keyframes."""
    firsts = bag.first_images()
    depths = [name for name, first in firsts.items() if is_depth(first)]
    registered = [name for name in depths if firsts[name].header.frame_id == optical]
    root = poses.tree.root
    joined = [name for name in depths if root(firsts[name].header.frame_id) == root(optical)]
    if not (wanted or joined):
        return np.empty((0, 6))
    choices = depths if wanted else registered[:1] or joined
    topic = bag.choose(wanted, choices, "depth image", "--depth-topic")
    info = None if topic in registered else info_for(bag, topic)

    def lens(_: str, width: int, height: int) -> Pinhole:
        own = messages.read_camera(info, width, height) if info else None
        return own or kept[0].camera.resized(width, height)

    stamps = np.array([frame.stamp_s for frame in kept])
    gaps_s, rows = np.full(len(kept), SYNC_S), [np.empty((0, 6), np.float32)] * len(kept)
    for entry in bag.entries([topic]):
        frame = kept[index := int(abs(stamps - entry.stamp_s).argmin())]
        if (gap_s := abs(frame.stamp_s - entry.stamp_s)) < gaps_s[index]:
            depth_m = match_depth(frame.stamp_s, [entry], optical, frame.camera, poses.tree, lens)
            assert depth_m is not None
            gaps_s[index], rows[index] = gap_s, frame.seeds(depth_m)
    table = np.concatenate(rows)
    voxels = np.floor(table[:, :3] / _SEED_VOXEL_M).astype(np.int64) @ (1, 1 << 21, 1 << 42)
    _, first = np.unique(voxels, return_index=True)
    return np.asarray(table[first[:: len(first) // _MOST_SEEDS + 1]])
