"""FROST and its rivals, each as which pictures it names rightly."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from focal_ros.corruption_names import CLEAN
from focal_ros.frost.classifier import Frost, run_blended
from focal_ros.frost.codebook import GENERIC, UNDEGRADED, Codebook, Diagnosis, open_codebook
from focal_ros.runtime.network import Network
from focal_ros.scoring.scorer import ViewScorer

MODELS = ("resnet50", "clip")
METHODS = ("frost", "told", GENERIC, "per_batch")
Hits = dict[str, np.ndarray]
"""For each `<model>/<method>`, which pictures it got right."""

_BATCH, _BATCH_SHARE = 32, 0.3


@dataclasses.dataclass(frozen=True)
class Entrants:
    """`rivals` is a folder of other codebooks, which run as the method `rival`."""

    models: tuple[str, ...]
    methods: tuple[str, ...]
    rivals: str = ""

    def hits(self, frames: Sequence[np.ndarray], labels: np.ndarray, name: str) -> Hits:
        """Run every method on frames that all have the corruption `name`."""
        hits = {}
        for model in self.models:
            network, codebook, to_logits = _open(model)
            pixels = network.pixels(frames)
            plain = to_logits(network(pixels)).argmax(1) == labels
            seen = list(map(codebook.diagnose, pixels))
            choices = {
                "frost": (codebook, seen),
                "told": (codebook, [_whole(codebook.set_for(name))] * len(seen)),
                GENERIC: (codebook, [_whole(GENERIC)] * len(seen)),
            }
            choices = {method: choices[method] for method in self.methods if method in choices}
            if self.rivals:
                rival = _rival(self.rivals, network)
                choices["rival"] = (rival, list(map(rival.diagnose, pixels)))
            hits[f"{model}/unadapted"] = plain
            for method, (book, chosen) in choices.items():
                rows = [row for row, each in enumerate(chosen) if each.norm_set != CLEAN]
                outputs = run_blended(network, book, pixels[rows], [chosen[row] for row in rows])
                right = hits[f"{model}/{method}"] = plain.copy()
                right[rows] = to_logits(outputs).argmax(1) == labels[rows]
            if model == "resnet50" and "per_batch" in self.methods:
                hits[f"{model}/per_batch"] = _per_batch()(pixels).argmax(1) == labels
            hits[f"{model}/right_group"] = np.array([name in x.group.split("+") for x in seen])
            hits[f"{model}/flagged"] = np.array([each.corruption != CLEAN for each in seen])
        return hits


def _whole(name: str) -> Diagnosis:
    return dataclasses.replace(UNDEGRADED, norm_set=name, blend=((name, 1.0),))


@functools.cache
def _open(model: str) -> tuple[Network, Codebook, Callable[[np.ndarray], np.ndarray]]:
    """Each worker loads a model once, on one thread."""
    if model == "resnet50":
        frost = Frost(threads=1)
        return frost.network, frost.codebook, np.asarray
    scorer = ViewScorer(threads=1)
    network = scorer.encoder.network
    return network, open_codebook("", network), scorer.vocabulary.similarity


@functools.cache
def _rival(folder: str, network: Network) -> Codebook:
    books = map(Codebook.load, sorted(Path(folder).glob("*.safetensors")))
    return next((each for each in books if each.fits(network)), None) or open_codebook(
        folder, network
    )


@functools.cache
def _per_batch() -> Callable[[np.ndarray], np.ndarray]:
    """The usual rival: mix each batch's own statistics into the stored ones."""
    import torch

    from focal_ros.runtime.norms import FromPixels
    from focal_ros.runtime.precision import reduced_precision

    network = _open("resnet50")[0]
    model = FromPixels(network.load().module, network.card.spec).eval()
    model.model.to(memory_format=torch.channels_last)
    stored = {
        layer: (layer.running_var, layer.running_mean)
        for layer in model.modules()
        if isinstance(layer, torch.nn.BatchNorm2d)
        and layer.running_var is not None
        and layer.running_mean is not None
    }

    def mix(layer: torch.nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
        values = inputs[0].float()
        mean = values.mean((0, 2, 3))
        measured = (values.square().mean((0, 2, 3)) - mean.square(), mean)
        layer.running_var, layer.running_mean = (
            old + _BATCH_SHARE * (new - old)
            for old, new in zip(stored[layer], measured, strict=True)
        )

    for layer in stored:
        layer.register_forward_pre_hook(mix)

    def logits(pixels: np.ndarray) -> np.ndarray:
        with torch.no_grad(), reduced_precision("cpu"):
            batches = np.array_split(pixels, max(len(pixels) // _BATCH, 1))
            return torch.cat([model(torch.from_numpy(x))[0] for x in batches]).float().numpy()

    return logits
