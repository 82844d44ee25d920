"""Trains a codebook's new sets, and keeps those that help on held-out pictures."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from focal_ros.corruption_names import CLEAN
from focal_ros.frost.classifier import run_blended
from focal_ros.frost.codebook import GENERIC, Blend, Codebook, Group
from focal_ros.frost.distil import Batch, Distiller, Objective
from focal_ros.frost.lessons import Lesson, Lessons, content, stage
from focal_ros.frost.samples import held_out_frames
from focal_ros.progress import track
from focal_ros.runtime.cache import digest
from focal_ros.runtime.network import Network

Row = tuple[Lesson, int]

_BATCH, _NEIGHBOURS = 8, 96
_MOST_JUDGED = 96
_GENERIC_SHARE = 0.1

_NEAREST = {
    "low_light": "shot_noise",
    "shake": "motion_blur",
    "defocus": "defocus_blur",
    "haze": "fog",
    "compression": "jpeg_compression",
}
"""Which of a base's sets a camera's effect starts from, half and half with the generic one."""


class SetFitting:
    """`recorded` holds the pictures of each recorded condition."""

    def __init__(
        self,
        network: Network,
        source: Lessons,
        objective: Objective,
        base: Codebook | None,
        recorded: Mapping[str, np.ndarray],
    ) -> None:
        self._network, self._source, self._objective = network, source, objective
        self._base, self._recorded = base, recorded
        self._folder = source.folder / network.card.fingerprint
        self._clean = stage(self._folder / "outputs.npy", self._clean_outputs)

    def fit(
        self, codebook: Codebook, new: Sequence[str], lessons: Sequence[Lesson], steps: int
    ) -> Codebook:
        """Give `codebook`, whose last groups are `new`, their sets and their agreement."""
        rows = [(x, row) for x in lessons for row in np.flatnonzero(~x.held_out).tolist()]
        distiller, trained = Distiller(self._network, self._objective), list(new)
        if self._base:
            starts = {name: self._start(name, self._base) for name in new}
        else:
            trained.append(GENERIC)
            picked = np.random.default_rng(0).integers(len(rows), size=(6, _BATCH))
            moved = distiller.with_statistics_of([self._batch(rows, each) for each in picked])
            starts = dict.fromkeys(trained, moved)
        codebook = dataclasses.replace(codebook, sets={**codebook.sets, **starts})

        names = list(codebook.sets)
        blends = [dict(codebook.read(x.features[row]).blend) for x, row in rows]
        weights = np.array([[blend.get(name, 0) for name in names] for blend in blends])
        useful = np.flatnonzero(weights[:, list(map(names.index, trained))].sum(1) > 0.25)

        def draw(random: np.random.Generator) -> tuple[Batch, Blend]:
            if not len(useful) or (GENERIC in trained and random.random() < _GENERIC_SHARE):
                batch = self._batch(rows, random.integers(len(rows), size=_BATCH))
                return batch, ((trained[-1], 1.0),)
            order = random.permutation(useful)
            apart = abs(weights[order] - weights[order[0]]).sum(1)
            alike = order[
                np.argsort(apart, kind="stable")[: min(_NEIGHBOURS, len(order) // 16 + 1)]
            ]
            batch_rows = np.resize(random.permutation(alike), _BATCH)
            mean = zip(names, weights[batch_rows].mean(0).tolist(), strict=True)
            return self._batch(rows, batch_rows), tuple(pair for pair in mean if pair[1])

        key = digest(self._folder, trained, steps, content([*codebook.sets.values(), weights]))
        fitted = stage(
            self._folder / f"{key}.npy",
            lambda: np.stack([*distiller.fit(codebook.sets, trained, draw, steps, key).values()]),
        )
        sets = {**codebook.sets, **dict(zip(trained, fitted, strict=True))}
        codebook = dataclasses.replace(codebook, sets=dict(sets))
        groups = [self._judge(codebook, name, lessons) for name in track(new, "Judging the sets")]
        for name, group in zip(new, groups, strict=True):
            if group.norm_set == CLEAN:
                del sets[name]
            elif not group.helped:
                sets[name] = starts[name]
        if not self._base and not any(group.helped for group in groups):
            del sets[GENERIC]
        kept = codebook.groups[: -len(new)]
        return dataclasses.replace(codebook, groups=(*kept, *groups), sets=sets)

    def _start(self, name: str, base: Codebook) -> np.ndarray:
        """Return what the base makes of a condition."""
        if name in self._recorded:
            blends = (base.diagnose(each).blend for each in self._recorded[name])
            return np.asarray(np.mean(list(map(base.norms, blends)), 0))
        nearest = base.set_for(_NEAREST.get(name, GENERIC))
        return base.norms(((nearest, 0.5), (base.set_for(GENERIC), 0.5)))

    def _judge(self, codebook: Codebook, name: str, lessons: Sequence[Lesson]) -> Group:
        """Compare with the base, or else with the untouched model."""
        (lesson,) = (each for each in lessons if name in each.names)
        mainly = lesson.shares.argmax(1) == lesson.names.index(name)
        held = np.flatnonzero(lesson.held_out & mainly)[:_MOST_JUDGED]
        if not len(held):
            return Group((name,), CLEAN, 1.0, 1.0, helped=False)
        pixels, clean = self._batch([(lesson, row) for row in held], np.arange(len(held)))
        loss, after = self._objective.judge(self._outputs(codebook, pixels), clean)
        plain = self._objective.judge(self._network(pixels), clean)
        rival_loss, rival = plain
        if self._base:
            rival_loss, rival = self._objective.judge(self._outputs(self._base, pixels), clean)
        gain = rival_loss - loss
        helped = bool(gain.mean() > gain.std() / np.sqrt(len(gain)))
        if helped and name in self._recorded:  # Its own frames must come out more like clean ones.
            real = self._recorded[name][held_out_frames(len(self._recorded[name]))]
            gap, rival_gap = (
                self._objective.gap(self._outputs(each, real), self._clean)
                for each in (codebook, self._base)
            )
            helped = gap < rival_gap
        norm_set = name if helped or self._base else CLEAN
        with_base = rival if self._base else None
        return Group((name,), norm_set, after if helped else rival, plain[1], with_base, helped)

    def _outputs(self, codebook: Codebook | None, pixels: np.ndarray) -> np.ndarray:
        if codebook is None:
            return self._network(pixels)
        return run_blended(self._network, codebook, pixels, [*map(codebook.diagnose, pixels)])

    def _batch(self, rows: Sequence[Row], picked: np.ndarray) -> Batch:
        chosen = [rows[index] for index in picked]
        pixels = np.stack([lesson.pixels(row) for lesson, row in chosen if lesson.pixels])
        return pixels, self._clean[[row % len(self._clean) for _, row in chosen]]

    def _clean_outputs(self) -> np.ndarray:
        count = len(self._source.views)
        parts = [range(start, min(start + 32, count)) for start in range(0, count, 32)]
        return np.concatenate(
            [self._network(self._source.clean_pixels(x)) for x in track(parts, "Clean answers")]
        )
