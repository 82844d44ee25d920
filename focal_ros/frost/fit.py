"""Fits a codebook from unlabelled frames. Each finished stage is kept, so a fit resumes."""

import dataclasses
import hashlib
import re
import shutil
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from focal_ros.corruption_names import CLEAN
from focal_ros.errors import DataError, ModelError, SettingError
from focal_ros.frost.classifier import timm_network
from focal_ros.frost.codebook import GENERIC, Codebook, Group
from focal_ros.frost.distil import Distiller, Objective
from focal_ros.frost.imitation import ImitatedCorruption
from focal_ros.frost.prototypes import fit_selector, merge_groups
from focal_ros.frost.samples import Samples, draw_views, held_out_frames, make_samples
from focal_ros.frost.selector import Selector
from focal_ros.frost.settings import MIN_FRAMES, FitConfig
from focal_ros.frost.spectrum import features
from focal_ros.progress import say, track
from focal_ros.runtime.cache import cache_dir, cached, digest
from focal_ros.runtime.device import RuntimeConfig
from focal_ros.runtime.network import Network
from focal_ros.scoring.energy import LOGIT_SCALE
from focal_ros.scoring.scorer import ViewScorer

FrameBuffer = Sequence[np.ndarray]
_BATCH = 8
_MOST_JUDGED = 192
_MOST_RECORDED = 512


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
        base: A codebook whose groups and sets are kept; only the conditions get new sets.
        class_vectors: For an embedding model, what turns its unit outputs into logits.
    """
    config, conditions = config or FitConfig(), conditions or {}
    corruptions = config.corruptions
    if base:
        corruptions = tuple(name for name in base.corruptions[1:] if name not in base.exemplars)
    _check(
        network, frames, conditions, {CLEAN, GENERIC, *(base.corruptions if base else corruptions)}
    )

    fitting = _Fitting(network, frames, config, Objective(class_vectors))
    for name in (CLEAN, *corruptions):
        fitting.add_corruption(name)
    exemplars = dict(base.exemplars if base else {})
    exemplars.update({name: fitting.add_condition(name, seen) for name, seen in conditions.items()})
    names = (CLEAN, *corruptions, *exemplars)
    selector, merged = fitting.fit_selector(corruptions, exemplars)

    if base:
        fitting.sets.update(base.sets)
        groups, merged = list(base.groups), []
    else:
        groups = [Group((CLEAN,), CLEAN, 1.0, 1.0)]
        fitting.fit_set(GENERIC, (CLEAN, *corruptions), passes=2)
    for members in (*merged, *([name] for name in conditions)):
        groups.append(fitting.fit_set("+".join(members), members))
    if not config.work_dir:
        shutil.rmtree(fitting.folder)
    card = network.card
    return Codebook(
        card.name, card.fingerprint, names, tuple(groups), selector, fitting.sets, exemplars
    )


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


def _stage(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    return np.asarray(cached(path, np.load, lambda draft: np.save(draft, compute())))


def _content(frames: FrameBuffer) -> str:
    return digest([hashlib.sha256(frame.tobytes()).hexdigest() for frame in frames])


class _Fitting:
    """The views, the samples and the sets so far."""

    def __init__(
        self, network: Network, frames: FrameBuffer, config: FitConfig, objective: Objective
    ) -> None:
        self._network, self._frames, self._objective = network, frames, objective
        self._size = (network.card.spec.width, network.card.spec.height)
        self._views = draw_views(frames, self._size, config.views, seed=0)
        self._held = held_out_frames(len(frames))[[view.frame for view in self._views]]
        root = Path(config.work_dir) if config.work_dir else cache_dir("fits")
        self.folder = root / digest(_content(frames), self._size, config.views)
        self._own_folder = self.folder / digest(network.card.fingerprint, config.corruptions)
        self._samples: dict[str, Samples] = {}
        self._recorded: dict[str, np.ndarray] = {}
        self._distiller = Distiller(network, objective)
        self._clean = _stage(self._own_folder / "outputs.npy", self._clean_outputs)
        self.sets = {CLEAN: network.own_norms}

    def add_corruption(self, name: str) -> None:
        self._samples[name] = make_samples(name, self._frames, self._views, self._size, self.folder)

    def add_condition(self, name: str, frames: FrameBuffer) -> np.ndarray:
        """Imitate the condition on clean views; return features of its own frames, in order."""
        views = sorted(
            draw_views(frames, self._size, _MOST_RECORDED, 1), key=lambda view: view.frame
        )
        real = np.stack(
            [dataclasses.replace(v, mono=False).pixels(frames[v.frame], self._size) for v in views]
        )
        held = held_out_frames(len(real))
        coloured = np.array([index for index, view in enumerate(self._views) if not view.mono])
        chosen, random = coloured[: len(self._views) // 2], np.random.default_rng(0)
        imitation = ImitatedCorruption.fit(self._clean_pixels(chosen[:_MOST_RECORDED]), real[~held])
        pixels = self._clean_pixels(chosen)
        for picture in track(pixels, f"Imitating {name}"):
            picture[:] = imitation.apply(picture, random)
        self._samples[name] = Samples(pixels, chosen, np.full(len(chosen), 5))
        self._recorded[name] = real[held]
        return np.stack(list(map(features, real)))

    def fit_selector(
        self, corruptions: Sequence[str], exemplars: Mapping[str, np.ndarray]
    ) -> tuple[Selector, list[list[str]]]:
        """Return the selector, and the generated corruptions in groups."""
        names, rows = (CLEAN, *corruptions), []
        for name in track(names, "Measuring spectra"):
            samples = self._samples[name]
            measured = _stage(self.folder / f"{name}.spectra.npy", samples.features)
            rows.append((measured, self._held[samples.view], samples.severity >= 4))
        rows += [
            (seen, held_out_frames(len(seen)), np.zeros(len(seen), bool))
            for seen in exemplars.values()
        ]
        label = np.repeat(np.arange(len(rows)), [len(row[0]) for row in rows])
        spectra, held, severe = map(np.concatenate, zip(*rows, strict=True))
        selector = fit_selector(spectra, label, held)
        predicted = selector.distances(spectra[held & severe]).argmin(-1)
        return selector, merge_groups(names, label[held & severe], predicted)

    def fit_set(self, name: str, members: Sequence[str], passes: int = 1) -> Group:
        """Train a set, and keep it only if it beats the alternative on held-out views."""
        training, judged = self._rows(members, held=False), self._rows(members, held=True)
        steps = max(passes * int((~self._held).sum()) // (2 * _BATCH), 1)
        batches = np.resize(training, (steps, _BATCH, 2))
        start = self.sets.get(GENERIC)
        key = digest(
            name,
            None if start is None else start.tobytes(),
            _content(self._batch(members, batches[0])),
        )
        trained = _stage(
            self._own_folder / f"{key}.npy",
            lambda: self._distiller.fit(
                [self._batch(members, rows) for rows in batches[:6]],
                (self._batch(members, rows) for rows in track(batches, f"Fitting {name}")),
                steps,
                start,
            ),
        )
        pixels, clean = self._batch(members, judged[:_MOST_JUDGED])
        rivals = {
            **{key: self.sets[key] for key in (CLEAN, GENERIC) if key in self.sets},
            name: trained,
        }
        scores = {
            key: self._objective.judge(self._network(pixels, norms), clean)
            for key, norms in rivals.items()
        }
        best = CLEAN
        for key in list(rivals)[1:]:
            gain = scores[best][0] - scores[key][0]
            clear = gain.mean() > gain.std() / np.sqrt(len(gain))
            no_fewer_right = scores[key][1] >= scores[best][1]
            if clear and no_fewer_right and self._really_helps(name, rivals[key], rivals[best]):
                best = key
        if best == name:
            self.sets[name] = trained
        before, after = scores[CLEAN][1], scores[best][1]
        say(
            f"{name}: held-out answers like the clean ones {before:.0%} -> {after:.0%}, "
            f"with set '{best}'"
        )
        return Group(tuple(members), best, after, before)

    def _really_helps(self, name: str, norms: np.ndarray, rival: np.ndarray) -> bool:
        """For a recorded condition: do its own held-out frames come out more like clean ones?"""
        if name not in self._recorded:
            return True
        outputs = (self._network(self._recorded[name], each) for each in (norms, rival))
        gap, rival_gap = (self._objective.gap(output, self._clean) for output in outputs)
        return gap < rival_gap

    def _rows(self, members: Sequence[str], held: bool) -> np.ndarray:
        """Return shuffled rows of (member, sample)."""
        rows = [
            (member, sample)
            for member, name in enumerate(members)
            for sample in np.nonzero(self._held[self._samples[name].view] == held)[0]
        ]
        return np.random.default_rng(zlib.crc32(members[0].encode())).permutation(np.array(rows))

    def _batch(self, members: Sequence[str], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        picked = [(self._samples[members[member]], sample) for member, sample in rows]
        views = [samples.view[sample] for samples, sample in picked]
        return np.stack([samples.pixels[sample] for samples, sample in picked]), self._clean[views]

    def _clean_pixels(self, indices: np.ndarray) -> np.ndarray:
        views = (self._views[index] for index in indices)
        return np.stack([view.pixels(self._frames[view.frame], self._size) for view in views])

    def _clean_outputs(self) -> np.ndarray:
        parts = np.array_split(np.arange(len(self._views)), len(self._views) // 32)
        return np.concatenate(
            [self._network(self._clean_pixels(part)) for part in track(parts, "Clean answers")]
        )
