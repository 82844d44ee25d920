"""Training examples of each form, rendered by the simulator and cached."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from focal_ros.progress import track
from focal_ros.runtime.cache import cache_dir, cached, digest, file_stamps
from focal_ros.runtime.device import Device, RuntimeConfig
from focal_ros.runtime.network import Network
from focal_ros.sim.random_things import TRAINING_PATTERNS, random_thing
from focal_ros.sim.simulator import Capture
from focal_ros.sim.tabletop import Tabletop, backdrop
from focal_ros.slots.backbone import SIDE_PX, backbone
from focal_ros.slots.clouds import Cloud
from focal_ros.slots.tokens import Tokens, image_tokens, per_patch, view_tokens
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import Gaussians

VIEWS, MOST_THINGS = 3, 4
_SHARD, _LAYOUT = 50, 1


def training_scene(
    seed: Sequence[int], own: Sequence[Gaussians] = (), device: Device = "auto"
) -> Tabletop:
    """Return two to four things. If there are `own` ones, half are drawn from those."""
    random = np.random.default_rng(seed)
    things = [
        own[int(random.integers(len(own)))]
        if own and random.random() < 0.5
        else random_thing(random)
        for _ in range(random.integers(2, MOST_THINGS + 1))
    ]
    return Tabletop(things, backdrop(TRAINING_PATTERNS, random), random, device)


def examples(
    form: str, scenes: int, meshes: Sequence[Path], runtime: RuntimeConfig
) -> tuple[Tokens, np.ndarray]:
    """Return tokens, (examples, tokens, ...), and each token's share of each thing."""
    kind, count = "clouds" if form == "points" else "views", -(-scenes // _SHARD)
    folder = cache_dir("slots", digest(_LAYOUT, [file_stamps(str(each)) for each in meshes]))
    own = functools.cache(lambda: [load_gaussians(each, scale=1) for each in meshes])
    network, shards = functools.cache(lambda: backbone(runtime)), []

    def render(shard: int, path: Path) -> None:
        rows: list[dict[str, np.ndarray]] = []
        for index in range(_SHARD):
            scene = training_scene([0, shard, index], own(), runtime.device)
            frames = scene.views(VIEWS, SIDE_PX)
            rows += _clouds(frames) if kind == "clouds" else [_views(frames, network())]
        arrays = {k: np.array([r[k] for r in rows], np.float16) for k in rows[0]}
        np.savez(path, **arrays)  # type: ignore[arg-type]

    for shard in track(range(count), "Rendering scenes"):
        path, write = folder / f"{kind}{shard}.npz", functools.partial(render, shard)
        shards.append(cached(path, lambda path: dict(np.load(path)), write))
    joined = {key: np.concatenate([each.pop(key) for each in shards]) for key in list(shards[0])}
    shares, tokens = joined.pop("shares"), Tokens(**joined)
    if form != "image":
        return tokens, shares
    features = tokens.features.reshape(len(shares) * VIEWS, -1, tokens.features.shape[-1])
    tokens = image_tokens(features).map(
        lambda x: np.broadcast_to(x, (*features.shape[:2], x.shape[-1]))
    )
    return tokens, shares.reshape(*features.shape[:2], -1)


def _views(frames: Sequence[Capture], network: Network) -> dict[str, np.ndarray]:
    tokens, _ = view_tokens(network([each.rgb for each in frames]), frames)
    shares = np.concatenate([per_patch(_one_hot(each.instance)) for each in frames])
    return {**vars(tokens), "shares": shares}


def _clouds(frames: Sequence[Capture]) -> list[dict[str, np.ndarray]]:
    rows = []
    for frame in frames:
        assert frame.depth_m is not None
        cloud = Cloud.of(frame.camera.lift(frame.depth_m).reshape(-1, 3))
        if len(cloud.voxels):
            tokens, chosen = cloud.tokens()
            instance = np.zeros(len(cloud.voxels) + 1, int)
            instance[cloud.voxel_of] = frame.instance.ravel()
            rows.append({**vars(tokens), "shares": _one_hot(instance[chosen])})
    return rows


def _one_hot(instance: np.ndarray) -> np.ndarray:
    return np.asarray(instance[..., None] == np.arange(1, MOST_THINGS + 1))
