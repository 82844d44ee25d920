"""The parts of the benchmark."""

import copy
import functools
import time
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.optimize import linear_sum_assignment

from focal_ros.bench.common import Table, Tally, interval, object_vocabulary
from focal_ros.bench.search.open_air import Jumps
from focal_ros.bench.slots.scenes import Scenes, fg_ari, points_of, split
from focal_ros.geometry.camera import Pinhole
from focal_ros.progress import track
from focal_ros.recognition.steering import ClipSteering
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.search.loop import search
from focal_ros.search.models import Models
from focal_ros.search.settings import SearchConfig
from focal_ros.search.space import directions
from focal_ros.search.types import Goal
from focal_ros.sim.simulator import Capture
from focal_ros.slots.clouds import Cloud
from focal_ros.slots.examples import VIEWS
from focal_ros.slots.settings import FORMS, SlotsConfig
from focal_ros.splats.reference import psnr

if TYPE_CHECKING:
    from focal_ros.slots.segmenter import Segmenter

_CLUSTERS, _GAP_M = 18, 0.008
"""The rivals' best settings on the development scenes."""

_FOUND_M = 0.06


def accuracy(scenes: Scenes) -> Table:
    """Unseen objects on unseen backgrounds. `gain` is over `direct`, `lead` over `clustering`."""
    return _compare(scenes, familiar=False)


def familiar(scenes: Scenes) -> Table:
    """New scenes of the kind that training had."""
    return {f"familiar/{key}": row for key, row in _compare(scenes, familiar=True).items()}


def against_the_paper(scenes: Scenes) -> Table:
    """Time a whole scene, from pixels or points to labels. The two ways take turns."""
    methods = {"ours": _segmenter("slots"), "all_weights": _segmenter("weights", 150)}
    tally = Tally()
    for index in track(range(-(-scenes.args.scenes // 3)), "150 steps"):
        for form in FORMS:
            direct = split(_segmenter("off"), form, frames := scenes.views(index))[0]
            for name, segmenter in methods.items():
                if not index:  # torch sets some things up on its first step.
                    split(_segmenter(segmenter.config.adapt, 1), form, frames)
                started_s, score = time.perf_counter(), split(segmenter, form, frames)[0]
                tally.add(f"time/{form}/{name}", ms=1000 * (time.perf_counter() - started_s))
                tally.add(f"time/{form}/{name}", gain=score - direct)
    return tally.table()


def ablation(scenes: Scenes) -> Table:
    """The image form, trained as long but without masks."""
    from focal_ros.slots.training import train_slots

    count, steps = scenes.args.training
    model, tally = train_slots("image", count, steps, RuntimeConfig(), masks=False), Tally()
    for method, adapt in (("direct", "off"), ("adapted", "slots")):
        segmenter = copy.copy(_segmenter(adapt))
        segmenter.models = {"image": (model.requires_grad_(False), "")}
        scores = [split(segmenter, "image", scenes.views(i))[0] for i in range(scenes.args.scenes)]
        tally.add(f"no_masks/{method}", fg_ari=scores)
    return tally.table()


def inventory(scenes: Scenes) -> Table:
    """A camera jumps between twelve VGA views. A thing must be placed within `_FOUND_M`."""
    scorer = ViewScorer()
    scorer.set_prompts(object_vocabulary(scenes.named, scorer.labels))
    config, tally, camera = SearchConfig(), Tally(), Pinhole.with_fov(640, 480, 65)
    for index in track(range(-(-scenes.args.scenes // 3)), "Inventories"):
        scene, labels = scenes.crowded(index)
        eyes = 0.9 * directions(np.radians(np.arange(0, 360, 30)), -np.radians([25, 45] * 6))
        frames, goal = scene.shoot(eyes, camera), Goal("inventory", (0, 0, 0.05))
        for method, adapt in (("direct", "off"), ("adapted", "slots")):
            segment = functools.partial(lambda each, rgb: each.image(rgb).labels, _segmenter(adapt))
            models = Models(ClipSteering.of(scorer), segment=segment)
            result = search(Jumps(frames, index % 12), models, goal, config)
            if result.error:
                raise result.error
            found = np.reshape([each.position for each in result.things], (-1, 1, 3))
            far = np.linalg.norm(found - scene.centres, axis=2) > _FOUND_M
            pairs = [
                pair for pair in zip(*linear_sum_assignment(far), strict=True) if not far[pair]
            ]
            tally.add(
                f"inventory/{method}",
                precision=np.arange(len(found)) < len(pairs),
                recall=np.arange(len(labels)) < len(pairs),
                accuracy=[result.things[ours].label == labels[true] for ours, true in pairs],
                moves=result.moves,
            )
    return tally.table()


def _compare(scenes: Scenes, familiar: bool) -> Table:
    tally = Tally()
    for index in track(range(scenes.args.scenes), "Familiar scenes" if familiar else "Scenes"):
        frames = scenes.views(index, familiar)
        for form in FORMS:
            tally.add(f"{form}/clustering", fg_ari=_cluster(form, frames))
            for method, adapt in (("direct", "off"), ("adapted", "slots")):
                score, found = split(_segmenter(adapt), form, frames)
                tally.add(f"{form}/{method}", fg_ari=score)
                if form == "multiview":
                    picture = found.render(frames[-1].stance.T_world_optical, frames[-1].camera)
                    tally.add(f"{form}/{method}", new_view_psnr_db=psnr(picture, frames[-1].rgb))
        flat = np.mean([each.rgb for each in frames[:VIEWS]], (0, 1, 2))
        tally.add("multiview/mean_colour", new_view_psnr_db=psnr(flat, frames[-1].rgb))
    table = tally.table()
    for form in FORMS:
        for name, rival in (("gain", "direct"), ("lead", "clustering")):
            ahead = np.subtract(
                tally.rows[f"{form}/adapted"]["fg_ari"], tally.rows[f"{form}/{rival}"]["fg_ari"]
            )
            table[f"{form}/adapted"].update({name: ahead.mean(), f"{name}_ci95": interval(ahead)})
    return table


def _cluster(form: str, frames: Sequence[Capture]) -> float:
    """The rivals get our features and our upsampling, or our plane and our voxels."""
    from focal_ros.slots.masks import pixel_labels

    if form == "points":
        return fg_ari(
            frames[0].instance, Cloud.of(points_of(frames[0]).reshape(-1, 3)).clusters(_GAP_M)
        )
    shown = frames[: VIEWS if form == "multiview" else 1]
    features = np.concatenate(_segmenter("off").backbone([each.rgb for each in shown]))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A cluster may come out empty.
        clusters = kmeans2(features, _CLUSTERS, 15, minit="++", seed=0)[1]
    chances = np.split(np.eye(_CLUSTERS)[clusters].T, len(shown), 1)
    labels = list(map(pixel_labels, chances, (each.rgb for each in shown)))
    return fg_ari([each.instance for each in shown], labels)


@functools.cache
def _segmenter(adapt: str, steps: int = SlotsConfig.adapt_steps) -> "Segmenter":
    """The time budget is lifted, so that the scores do not depend on the machine."""
    from focal_ros.slots.segmenter import Segmenter

    segmenter = Segmenter(adapt=adapt, adapt_steps=steps, adapt_budget_s=1e6)
    if adapt != "off":
        vars(segmenter)["backbone"] = _segmenter("off").backbone
    return segmenter
