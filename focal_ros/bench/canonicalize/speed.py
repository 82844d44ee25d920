"""What a repair costs: on a stream, and against the preset as its authors run it."""

import time
from collections.abc import Sequence

import numpy as np

from focal_ros.bench.canonicalize.photos import ALL, EIGHT, SharedModels, spoilt, turned
from focal_ros.bench.common import Table, Tally
from focal_ros.canonical.canonicalizer import Canonicalizer
from focal_ros.canonical.light import Colour, Contrast
from focal_ros.canonical.stream import Stream
from focal_ros.progress import track
from focal_ros.runtime.model import Run
from focal_ros.runtime.network import Network

_STREAM_FRAMES = 60


def stream(kit: SharedModels) -> Table:
    """A rolled, tinted camera with sensor noise stands still, or pans across a photo."""
    tally, random, repair = Tally(), np.random.default_rng(0), kit.repair(*ALL)
    for index, (photo, _) in enumerate(track(kit.photos(0.025), "Streams")):
        for name, pace in (("still", 0), ("panning", 1)):
            steady, angles = Stream(repair), []
            for frame in range(_STREAM_FRAMES):
                left = 22 + round(22 * pace * np.sin(frame / 5))
                view = turned(photo[22:-22, left : left + 180], EIGHT[index % 8])
                noisy = spoilt(view, Colour(), index)[0] + random.normal(0, 3, view.shape)
                repaired = steady(noisy.clip(0, 255).astype(np.uint8))
                angles.append(repaired.values["rotation_deg"])
                tally.add(
                    name,
                    evaluations=repaired.evaluations,
                    right_angle=angles[-1] == EIGHT[-index % 8],
                    switches=len(set(angles[-2:])) - 1,
                )
    return tally.table()


def against_the_preset(kit: SharedModels) -> Table:
    """The preset's own search, with each candidate through open_clip in fp32 on our device."""
    import torch

    from focal_ros.runtime.norms import FromPixels

    network = kit.scorer.encoder.network
    source, tuned = network.load(), network._run
    eager = FromPixels(source.module, source.spec).to(network.device)

    @torch.no_grad()
    def one_at_a_time(pixels: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
        rows = [eager(torch.as_tensor(frame[None])) for frame in pixels]
        return [torch.cat(parts).cpu().numpy() for parts in zip(*rows, strict=True)]

    table, photos = {}, [photo for photo, _ in kit.photos(0.2)]
    for name, given in (
        ("rotation", [turned(photo, EIGHT[index % 8]) for index, photo in enumerate(photos)]),
        ("colour", [spoilt(photo, Colour(True), seed)[0] for seed, photo in enumerate(photos)]),
        ("contrast", [spoilt(photo, Contrast(True), seed)[0] for seed, photo in enumerate(photos)]),
    ):
        ours, preset, times = kit.repair(name), kit.repair(name, preset="published"), []
        ours(given[0])
        # They take turns. The preset does the same work on any picture, so one a turn will do.
        for start in track(range(0, len(given), 16), f"Timing {name}"):
            few = given[start : start + 16]
            times.append(
                (_ms(ours, few, network, tuned), _ms(preset, few[:1], network, one_at_a_time))
            )
        ours_ms, preset_ms = np.mean(times, 0)
        table[name] = {"ms": ours_ms, "published_ms": preset_ms, "speedup": preset_ms / ours_ms}
    network._run = tuned
    return table


def _ms(
    repair: Canonicalizer, images: Sequence[np.ndarray], network: Network, backend: Run
) -> float:
    network._run = backend
    network(images[:1])
    started_s = time.perf_counter()
    for image in images:
        repair(image).image  # noqa: B018
    return 1000 * (time.perf_counter() - started_s) / len(images)
