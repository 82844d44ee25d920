"""A codebook: which normalisation set of one model serves which corruption."""

import dataclasses
import functools
from pathlib import Path

import msgspec
import numpy as np
from scipy.special import softmax

from focal_ros.corruption_names import CLEAN
from focal_ros.errors import ModelError
from focal_ros.frost.selector import Selector
from focal_ros.frost.spectrum import features
from focal_ros.runtime.network import Network
from focal_ros.runtime.stored import FileFormat

FORMAT = FileFormat("frost", 1, "FROST codebook", "Make one with `focal frost fit`.")
"""The version covers the file's layout and the features in `spectrum`."""

GENERIC = "generic"
SHIPPED = Path(__file__).parent / "codebooks"

_CLEAN_ODDS = 20.0
"""How much commoner clean frames are on a robot than among the samples that were fitted on."""

_SURE = 0.6
_MAYBE_CLEAN = 0.3
_LEAST_QUALITY = 0.01
"""The search takes the logarithm of quality, so a hopeless group must not make it zero."""


@dataclasses.dataclass(frozen=True)
class Group:
    """Corruptions that the spectrum cannot separate, and the set that they share."""

    corruptions: tuple[str, ...]
    norm_set: str
    agreement: float
    """The share of held-out pictures that got the clean picture's answer with `norm_set`."""

    agreement_before: float
    """The same share with the untouched model."""

    @property
    def name(self) -> str:
        """The members' names, joined by `+`."""
        return "+".join(self.corruptions)


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    """What is wrong with a frame, and what to do about it."""

    corruption: str
    group: str
    confidence: float
    """The probability of the group."""

    norm_set: str
    quality: float
    """The chance that the frame gets the answer that a clean one would; 1 when it is clean."""

    @classmethod
    def of_fault(cls, name: str) -> "Diagnosis":
        """Describe a picture that has one of `FAULTS`, which no set repairs."""
        return cls(name, name, 1.0, CLEAN, _LEAST_QUALITY)


@dataclasses.dataclass(frozen=True)
class _Header:
    model: str
    fingerprint: str
    corruptions: tuple[str, ...]
    groups: tuple[Group, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Codebook(_Header):
    """`corruptions` names the selector's prototypes; it and `groups` both start with clean."""

    selector: Selector
    sets: dict[str, np.ndarray]
    """Normalisation sets by name. `clean` is the model's own."""

    exemplars: dict[str, np.ndarray]
    """Features of recorded conditions, so that adding another needs no old recordings."""

    def diagnose(self, pixels: np.ndarray) -> Diagnosis:
        """Judge one frame of the network's input size."""
        distances = self.selector.distances(features(pixels))
        chances = softmax(np.log(_CLEAN_ODDS) * (self._group_index == 0) - distances)
        by_group = np.bincount(self._group_index, chances)
        best = int(by_group.argmax())
        group, nearest = self.groups[best], np.argmax(chances * (self._group_index == best))
        norm_set = group.norm_set
        if by_group[0] >= _MAYBE_CLEAN:
            norm_set = CLEAN
        elif by_group[best] < _SURE or distances[nearest] > self.selector.reach[nearest]:
            norm_set = self._fallback
        quality = by_group @ [max(group.agreement, _LEAST_QUALITY) for group in self.groups]
        return Diagnosis(
            self.corruptions[nearest], group.name, float(by_group[best]), norm_set, float(quality)
        )

    def set_for(self, corruption: str) -> str:
        """Name the set for a corruption that is already known."""
        known = (group.norm_set for group in self.groups if corruption in group.corruptions)
        return next(known, self._fallback)

    def fits(self, network: Network) -> bool:
        """Tell whether this codebook was made for `network`'s weights."""
        own = network.own_norms
        return self.fingerprint == network.card.fingerprint and (
            own.shape == self.sets[CLEAN].shape and np.allclose(own, self.sets[CLEAN], 1e-3, 1e-4)
        )

    def save(self, path: Path) -> None:
        """Write one safetensors file."""
        sections = {"selector": vars(self.selector), "set": self.sets, "exemplars": self.exemplars}
        header = _Header(self.model, self.fingerprint, self.corruptions, self.groups)
        FORMAT.save(path, dataclasses.asdict(header), sections)

    @classmethod
    def load(cls, path: Path) -> "Codebook":
        """Read a file that `save` wrote."""
        with FORMAT.open(path) as (description, sections):
            return cls(
                **vars(msgspec.convert(description, _Header)),
                selector=Selector(**sections["selector"]),
                sets=sections["set"],
                exemplars=sections.get("exemplars", {}),
            )

    @property
    def _fallback(self) -> str:
        return GENERIC if GENERIC in self.sets else CLEAN

    @functools.cached_property
    def _group_index(self) -> np.ndarray:
        index = {name: i for i, group in enumerate(self.groups) for name in group.corruptions}
        return np.array([index[name] for name in self.corruptions])


def shipped_codebook(network: Network) -> Codebook | None:
    """Return the codebook that the package holds for this network, if there is one."""
    shipped = map(Codebook.load, sorted(SHIPPED.glob("*.safetensors")))
    return next((codebook for codebook in shipped if codebook.fits(network)), None)


def open_codebook(path: str, network: Network) -> Codebook:
    """Load the codebook at `path`, or the shipped one if it is empty; refuse another model's."""
    card = network.card
    remedy = f"Fit one with `focal frost fit FRAMES --model {card.name} -o FILE`."
    codebook = Codebook.load(Path(path).expanduser()) if path else shipped_codebook(network)
    if codebook is None:
        raise ModelError(f"No codebook ships for {card.name}. {remedy}")
    if not codebook.fits(network):
        raise ModelError(
            f"{path} was fitted for {codebook.model} ({codebook.fingerprint}), "
            f"not for {card.name} ({card.fingerprint}). {remedy}"
        )
    return codebook
