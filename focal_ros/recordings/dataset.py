"""Writes a nerfstudio data set from a bag."""

import dataclasses
import logging
from collections.abc import Iterator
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
from focal_ros.progress import track
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.images import IMAGE_TYPES, decode_depth, decode_rgb, is_depth
from focal_ros.recordings.keyframes import Posed, keyframes
from focal_ros.recordings.posed_files import T_OPTICAL_OPENGL
from focal_ros.recordings.poses import CameraTrack
from focal_ros.settings import Positive, Settings

MAX_KEYFRAMES = 5000

_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
_DEPTH_SYNC_S = 0.04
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
        lens = _Lens(_info_for(bag, topic, config.info_topic))
        (draft / "images").mkdir(parents=True)
        entries, kept = [], []
        for index, frame in enumerate(
            keyframes(_posed(bag, topic, poses), config.spacing_m, config.spacing_deg)
        ):
            if index == MAX_KEYFRAMES:
                raise DataError(f"The bag gives over {MAX_KEYFRAMES} keyframes. Raise --spacing-m.")
            name, (rgb, camera) = f"images/frame_{index:05}.jpg", lens.prepare(frame.rgb)
            Image.fromarray(rgb).save(draft / name, quality=97, subsampling=0)
            matrix = (frame.T_world_optical @ T_OPTICAL_OPENGL).tolist()
            # nerfstudio puts pixel centres at +0.5.
            intrinsics = {
                "fl_x": camera.fx,
                "fl_y": camera.fy,
                "cx": camera.cx + 0.5,
                "cy": camera.cy + 0.5,
            }
            entries.append(
                {
                    "file_path": name,
                    "stamp": frame.stamp_s,
                    "transform_matrix": matrix,
                    "w": camera.width,
                    "h": camera.height,
                    **intrinsics,
                }
            )
            kept.append(_Keyframe(frame.stamp_s, frame.T_world_optical, camera, draft / name))
        if len(entries) < 2:
            raise DataError(
                f"The camera moves less than one spacing in {bag_path}. Lower --spacing-m, "
                "or record more."
            )
        content = {**lens.parameters, "world_frame": poses.world_frame, "frames": entries}
        if len(seeds := _seeds(bag, config.depth_topic, optical, poses, kept)):
            trimesh.PointCloud(seeds[:, :3], seeds[:, 3:].astype(np.uint8)).export(
                draft / "seeds.ply"
            )
            content["ply_file_path"] = "seeds.ply"
        write_json(draft / "transforms.json", content)
    return content


@dataclasses.dataclass(frozen=True)
class _Keyframe:
    stamp_s: float
    T_world_optical: np.ndarray
    camera: Pinhole
    file: Path


class _Lens:
    """Hands nerfstudio the distortion models that it knows, and removes any other."""

    def __init__(self, info: Any) -> None:
        self._info, self._remove = info, None
        d = np.array(info.d if hasattr(info, "d") else info.D, float)
        if info.distortion_model in ("equidistant", "fisheye"):
            self.parameters = {
                "camera_model": "OPENCV_FISHEYE",
                **dict(zip(("k1", "k2", "k3", "k4"), d.tolist(), strict=False)),
            }
        elif d.any() and info.distortion_model not in (
            "plumb_bob",
            "rational_polynomial",
            "radtan",
        ):
            raise DataError(
                f"The distortion model '{info.distortion_model}' is unknown. "
                "Record rectified images."
            )
        else:
            d, self._remove = (d[:0], d) if d[5:].any() else (d, None)
            self.parameters = {
                "camera_model": "OPENCV",
                **dict(zip(("k1", "k2", "p1", "p2", "k3"), d.tolist(), strict=False)),
            }

    def prepare(self, rgb: np.ndarray) -> tuple[np.ndarray, Pinhole]:
        camera = messages.read_camera(self._info, rgb.shape[1], rgb.shape[0])
        if camera is None:
            raise DataError("The camera info is uncalibrated. Record with a calibrated camera.")
        return rgb if self._remove is None else cv2.undistort(
            rgb, camera.matrix, self._remove
        ), camera


def _info_for(bag: Bag, image_topic: str, wanted: str = "") -> Any:
    """Return the camera info nearest to an image topic by name."""
    choices, folder = (
        bag.of_type(_INFO_TYPE),
        image_topic.removesuffix("/compressed").removesuffix("/compressedDepth").rpartition("/")[0],
    )
    beside = [name for name in choices if name.rpartition("/")[0] == folder and not wanted]
    info = bag.first(bag.choose(wanted, beside or choices, "camera info", "--info-topic"))
    if "rect" in image_topic.removeprefix(folder):  # Rectified images follow P, without distortion.
        names = ("k", "d", "p") if hasattr(info, "k") else ("K", "D", "P")
        info = dataclasses.replace(
            info,
            **{
                names[0]: getattr(info, names[2]).reshape(3, 4)[:, :3].ravel(),
                names[1]: np.zeros(0),
            },
        )
    return info


def _posed(bag: Bag, topic: str, poses: CameraTrack) -> Iterator[Posed]:
    total, skipped, problem = bag.topics[topic].count, 0, None
    for _, message in track(bag.messages([topic]), f"Reading {topic}", total):
        try:
            stamp_s = messages.seconds(message.header.stamp)
            frame = Posed(stamp_s, T_world_optical=poses.at(stamp_s), rgb=decode_rgb(message))
        except DataError as error:
            skipped, problem = skipped + 1, problem or error
        else:
            yield frame
    if skipped == total:
        raise DataError(f"No frame on {topic} is usable. {problem}")
    if skipped:
        logging.getLogger(__name__).warning(
            "Skipped %d of %d frames. The first: %s", skipped, total, problem
        )


def _seeds(
    bag: Bag, wanted: str, optical: str, poses: CameraTrack, kept: list[_Keyframe]
) -> np.ndarray:
    """Return rows of x, y, z, r, g, b from the depth images that were taken with keyframes."""
    firsts = {name: bag.first(name) for name in bag.of_type(*IMAGE_TYPES)}
    depths = [name for name, first in firsts.items() if is_depth(first)]
    registered = [name for name in depths if firsts[name].header.frame_id == optical]
    joined = [
        name
        for name in depths
        if poses.tree.root(firsts[name].header.frame_id) == poses.tree.root(optical)
    ]
    if not (wanted or joined):
        return np.empty((0, 6))
    topic = bag.choose(
        wanted, depths if wanted else registered[:1] or joined, "depth image", "--depth-topic"
    )
    info = None if topic in registered else _info_for(bag, topic)
    stamps = np.array([frame.stamp_s for frame in kept])
    rows: dict[int, Any] = {}
    for _, message in bag.messages([topic]):
        gaps = abs(stamps - messages.seconds(message.header.stamp))
        if (gap := gaps[index := int(gaps.argmin())]) < rows.get(index, (_DEPTH_SYNC_S,))[0]:
            frame, depth = kept[index], decode_depth(message)
            size = depth.shape[::-1]
            camera = (info and messages.read_camera(info, *size)) or frame.camera.resized(*size)
            points = camera.lift(depth, max(size[0] // 80, 1)).reshape(-1, 3)
            points = transform(
                poses.tree.lookup(optical, message.header.frame_id),
                points[points[:, 2] < _SEED_RANGE_M],
            )
            pixels = frame.camera.project(points).round()
            inside = ((pixels >= 0) & (pixels < (frame.camera.width, frame.camera.height))).all(1)
            colours = read_image(frame.file)[tuple(pixels[inside].astype(int).T[::-1])]
            rows[index] = (
                gap,
                np.float32(np.hstack([transform(frame.T_world_optical, points[inside]), colours])),
            )
    table = np.concatenate([np.empty((0, 6), np.float32), *(points for _, points in rows.values())])
    _, first = np.unique(
        np.floor(table[:, :3] / _SEED_VOXEL_M).astype(np.int64) @ (1, 1 << 21, 1 << 42),
        return_index=True,
    )
    return np.asarray(table[first[:: len(first) // _MOST_SEEDS + 1]])
