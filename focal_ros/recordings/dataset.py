"""Writes a nerfstudio data set from a bag."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from focal_ros.errors import DataError
from focal_ros.files import atomic, read_image, write_json
from focal_ros.geometry.poses import transform
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.depth import SYNC_S
from focal_ros.recordings.frames import posed_frames
from focal_ros.recordings.images import MAX_PIXELS
from focal_ros.recordings.keyframes import keyframes
from focal_ros.recordings.lens import Lens
from focal_ros.recordings.posed_files import T_OPTICAL_OPENGL
from focal_ros.recordings.poses import CameraTrack
from focal_ros.recordings.streams import Stream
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

    tf_topic: str = ""
    """The robot's TF, if the bag has several; by default that in the camera's namespace."""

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
        sources = (config.world_frame, config.pose_topic, config.pose_of, config.tf_topic)
        poses = CameraTrack(bag, topic, *sources)
        colour = Stream.colour(bag, topic, config.info_topic)
        (draft / "images").mkdir(parents=True)
        kept, posed = [], posed_frames(bag, topic, poses, bag.topics[topic].count)
        for index, frame in enumerate(keyframes(posed, config.spacing_m, config.spacing_deg)):
            if index == MAX_KEYFRAMES:
                raise DataError(f"The bag gives over {MAX_KEYFRAMES} keyframes. Raise --spacing-m.")
            file = draft / f"images/frame_{index:05}.jpg"
            lens = colour.lens(frame.stamp_s, *frame.rgb.shape[1::-1])
            T_world_optical = frame.T_world_optical @ lens.T_frame_optical
            kept.append(_Keyframe(frame.stamp_s, T_world_optical, lens, file))
            rgb = frame.rgb if kept[-1].as_taken else lens.straighten(frame.rgb)
            Image.fromarray(rgb).save(file, quality=97, subsampling=0)
        if len(kept) < 2:
            remedy = "Lower --spacing-m, or record more."
            raise DataError(f"The camera moves less than one spacing in {bag_path}. {remedy}")
        shared = kept[0].distortion
        entries = [frame.entry(shared) for frame in kept]
        content = {**shared, "world_frame": poses.world_frame, "frames": entries}
        if len(seeds := _seeds(bag, config.depth_topic, colour, poses, kept)):
            cloud = trimesh.PointCloud(seeds[:, :3], seeds[:, 3:].astype(np.uint8))
            cloud.export(draft / "seeds.ply")
            content["ply_file_path"] = "seeds.ply"
        write_json(draft / "transforms.json", content)
    return content


@dataclasses.dataclass(frozen=True)
class _Keyframe:
    stamp_s: float
    T_world_optical: np.ndarray
    lens: Lens
    file: Path

    @property
    def as_taken(self) -> bool:
        """Whether nerfstudio knows its distortion. Any other is removed from the picture."""
        return not (any(self.lens.distortion[5:]) or self.lens.skew)

    @property
    def distortion(self) -> dict[str, object]:
        fisheye = self.lens.fisheye and self.as_taken
        names = ("k1", "k2", "k3", "k4") if fisheye else ("k1", "k2", "p1", "p2", "k3")
        values = (*(self.lens.distortion if self.as_taken else ()), *(0.0,) * 5)
        model = "OPENCV_FISHEYE" if fisheye else "OPENCV"
        return {"camera_model": model, **dict(zip(names, values, strict=False))}

    def entry(self, shared: dict[str, object]) -> dict[str, object]:
        camera = self.lens.raw if self.as_taken else self.lens.camera
        return {
            "file_path": f"images/{self.file.name}",
            "stamp": self.stamp_s,
            "transform_matrix": (self.T_world_optical @ T_OPTICAL_OPENGL).tolist(),
            "w": camera.width,
            "h": camera.height,
            "fl_x": camera.fx,
            "fl_y": camera.fy,
            "cx": camera.cx + 0.5,  # nerfstudio puts pixel centres at +0.5.
            "cy": camera.cy + 0.5,
            **({} if self.distortion == shared else self.distortion),
        }

    def seeds(self, depth_m: np.ndarray) -> np.ndarray:
        camera, rgb = self.lens.camera, read_image(self.file, MAX_PIXELS)
        points = camera.lift(depth_m, step := max(camera.width // 80, 1))
        near = points[..., 2] < _SEED_RANGE_M
        colours = (self.lens.straighten(rgb) if self.as_taken else rgb)[::step, ::step][near]
        return np.hstack([transform(self.T_world_optical, points[near]), colours], dtype=np.float32)


def _seeds(
    bag: Bag, wanted: str, colour: Stream, poses: CameraTrack, kept: list[_Keyframe]
) -> np.ndarray:
    """Return rows of x, y, z, r, g, b from the depth images that were taken with keyframes."""
    stamps = np.array([frame.stamp_s for frame in kept])
    gaps_s, rows = np.full(len(kept), SYNC_S), [np.empty((0, 6), np.float32)] * len(kept)
    depth, problems = None, []
    try:
        topic = bag.choose_depth(colour.topic, wanted)
        depth = colour.depth(bag, topic) if topic else None
    except DataError as error:
        problems.append(error)
    for entry in bag.entries([depth.topic]) if depth else ():
        frame = kept[index := int(abs(stamps - entry.stamp_s).argmin())]
        if depth and (gap_s := abs(frame.stamp_s - entry.stamp_s)) < gaps_s[index]:
            try:
                seen = (frame.stamp_s, [entry], colour.frame, frame.lens, poses.tree)
                depth_m = depth.registered(*seen)
                assert depth_m is not None
                gaps_s[index], rows[index] = gap_s, frame.seeds(depth_m)
            except DataError as error:
                problems.append(error)
    if problems and wanted and not any(map(len, rows)):
        raise problems[0]
    if problems:
        logging.getLogger(__name__).warning("Depth was left out of the seeds. %s", problems[0])
    table = np.concatenate(rows)
    voxels = np.floor(table[:, :3] / _SEED_VOXEL_M).astype(np.int64) @ (1, 1 << 21, 1 << 42)
    _, first = np.unique(voxels, return_index=True)
    return np.asarray(table[first[:: len(first) // _MOST_SEEDS + 1]])
