"""Fits a codebook from unlabelled frames. Each finished stage is kept, so a fit resumes."""

import dataclasses
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from focal_ros.corruption_names import CAMERA_EFFECTS, CLEAN, FAULTS
from focal_ros.errors import DataError, ModelError, SettingError
from focal_ros.frost.classifier import timm_network
from focal_ros.frost.codebook import GENERIC, Codebook, Group
from focal_ros.frost.damage import CAMERA
from focal_ros.frost.distil import Objective
from focal_ros.frost.health import picture_fault
from focal_ros.frost.lessons import FrameBuffer, Lesson, Lessons
from focal_ros.frost.prototypes import clean_odds, fit_selector
from focal_ros.frost.samples import held_out_frames
from focal_ros.frost.sets import SetFitting
from focal_ros.frost.settings import MIN_FRAMES, FitConfig
from focal_ros.frost.spectrum import features
from focal_ros.progress import track
from focal_ros.runtime.cache import cache_dir
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.network import Network
from focal_ros.scoring.energy import LOGIT_SCALE
from focal_ros.scoring.scorer import ViewScorer


def open_model(name: str, runtime: RuntimeConfig) -> tuple[Network, np.ndarray | None]:
    """Load a timm model, `clip` or `clip:ARCHITECTURE/WEIGHTS`, with CLIP's `class_vectors`."""
    family, _, which = name.partition(":")
    if family != "clip":
        return timm_network(name, runtime), None
    model, _, pretrained = which.partition("/")
    settings = dataclasses.asdict(runtime)
    if model:
        settings.update(model=model, pretrained=pretrained)
    scorer = ViewScorer(**settings)
    return scorer.encoder.network, LOGIT_SCALE * scorer.vocabulary.vectors


def split_recording(
    network: Network, base: Codebook, frames: FrameBuffer
) -> tuple[list[np.ndarray], dict[str, list[np.ndarray]]]:
    """Sort one camera's frames into the clean ones and the conditions that it often has."""
    by_name: dict[str, list[np.ndarray]] = {}
    for frame in track(frames, "Sorting frames"):
        if not picture_fault(frame):
            by_name.setdefault(base.diagnose(network.pixels([frame])[0]).corruption, []).append(
                frame
            )
    clean, conditions, rare = by_name.pop(CLEAN, []), {}, []
    for name, seen in by_name.items():
        if len(seen) >= MIN_FRAMES and name not in base.exemplars:
            conditions[f"own_{name}"] = seen
        elif name not in base.exemplars:
            rare += seen
    if len(rare) >= MIN_FRAMES:
        conditions["own_mixed"] = rare
    return clean, {name: seen for name, seen in conditions.items() if name not in base.exemplars}


def fit_codebook(
    network: Network,
    frames: FrameBuffer,
    config: FitConfig | None = None,
    conditions: Mapping[str, FrameBuffer] | None = None,
    base: Codebook | None = None,
    class_vectors: np.ndarray | None = None,
) -> Codebook:
    """Fit a codebook for `network`.

    Args:
        network: Any model with BatchNorm, LayerNorm or GroupNorm.
        frames: Clean RGB `uint8` frames, in the order of recording.
        config: How much work to do, and where.
        conditions: Frames recorded under each further condition, by name.
        base: A codebook whose sets are kept; only the sets that it lacks are trained.
        class_vectors: For an embedding model, what turns its unit outputs into logits.
    """
    config, conditions = config or FitConfig(), conditions or {}
    known = base.corruptions[1:] if base else config.corruptions
    exemplars = dict(base.exemplars if base else {})
    kinds = [name for name in known if name not in (*exemplars, *CAMERA_EFFECTS)]
    _check(network, frames, conditions, {CLEAN, GENERIC, CAMERA, *FAULTS, *CAMERA_EFFECTS, *known})

    root = Path(config.work_dir) if config.work_dir else cache_dir("fits")
    size = (network.card.spec.width, network.card.spec.height)
    views = config.views or (600 if base else 2000)
    source = Lessons(frames, size, views, root)
    recorded = {name: source.recorded(seen) for name, seen in conditions.items()}
    exemplars.update({name: np.stack(list(map(features, x))) for name, x in recorded.items()})
    lessons = [
        *map(source.generated, (CLEAN, CAMERA, *kinds)),
        *(source.imitated(name, pixels) for name, pixels in recorded.items()),
    ]
    names = (CLEAN, *dict.fromkeys((*known, *CAMERA_EFFECTS, *conditions)))
    taught = [*lessons, *source.rendered()]
    taught += [_of_exemplars(name, seen, lessons[0]) for name, seen in exemplars.items()]
    selector = fit_selector(*_table(names, taught), base.selector if base else None)

    kept = base.groups if base else (Group((CLEAN,), CLEAN, 1.0, 1.0),)
    new = [name for name in names if not any(name in group.corruptions for group in kept)]
    codebook = Codebook(
        network.card.name,
        network.card.fingerprint,
        names,
        (*kept, *(Group((name,), name, 1.0, 1.0) for name in new)),
        clean_odds(selector, lessons[0].features[lessons[0].held_out]),
        True,
        selector,
        {CLEAN: network.own_norms, GENERIC: network.own_norms, **(base.sets if base else {})},
        exemplars,
    )
    if new:
        fitting = SetFitting(network, source, Objective(class_vectors), base, recorded)
        steps = config.steps or views // (6 if base else 2)
        codebook = fitting.fit(
            codebook, new, [x for x in lessons if set(x.names) & set(new)], steps
        )
    if not config.work_dir:
        shutil.rmtree(source.folder)
    return codebook


def _check(
    network: Network, frames: FrameBuffer, conditions: Mapping[str, FrameBuffer], taken: set[str]
) -> None:
    if not network.own_norms.size:
        raise ModelError(f"{network.card.name} has no BatchNorm, LayerNorm or GroupNorm to swap.")
    if min(network.card.spec.height, network.card.spec.width) < 64:
        raise ModelError(f"{network.card.name} takes under 64 px, too few to read a spectrum from.")
    for name in conditions:
        if name in taken or not re.fullmatch(r"\w[\w -]*", name):
            raise SettingError(
                f"A condition cannot be named '{name}'. Use a new name of plain words."
            )
    for name, seen in {CLEAN: frames, **conditions}.items():
        if len(seen) < MIN_FRAMES:
            raise DataError(
                f"Only {len(seen)} {name} frames were given. Record {MIN_FRAMES} or more."
            )


def _of_exemplars(name: str, seen: np.ndarray, clean: Lesson) -> Lesson:
    """An older codebook's exemplars lack the last features, which clean pictures stand in for."""
    filled = np.resize(clean.features, (len(seen), clean.features.shape[1]))
    filled[:, : seen.shape[1]] = seen
    return Lesson((name,), filled, np.ones((len(seen), 1)), held_out_frames(len(seen)))


def _table(
    names: Sequence[str], lessons: Sequence[Lesson]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return all features, each row's shares of `names`, and which rows are held out."""
    shares = [np.zeros((len(lesson.features), len(names))) for lesson in lessons]
    for rows, lesson in zip(shares, lessons, strict=True):
        rows[:, list(map(names.index, lesson.names))] = lesson.shares
        rows[:, 0] = (1 - lesson.shares.sum(1)).clip(0)
    return (
        np.concatenate([lesson.features for lesson in lessons]),
        np.concatenate(shares),
        np.concatenate([lesson.held_out for lesson in lessons]),
    )
