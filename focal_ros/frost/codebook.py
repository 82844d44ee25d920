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
from focal_ros.frost.spectrum import features, grain, median_level
from focal_ros.runtime.network import Network
from focal_ros.runtime.stored import FileFormat

FORMAT = FileFormat("frost", 2, "FROST codebook", "Make one with `focal frost fit`.")
"""The version covers the file's layout and the features in `spectrum`."""

GENERIC = "generic"
SHIPPED = Path(__file__).parent / "codebooks"

Blend = tuple[tuple[str, float], ...]
"""Sets and their weights. What is left of 1 goes to the model's own set."""

CLEAN_ENOUGH = 0.55
"""A frame with this share of clean gets the unchanged model."""

_DARK = 52
"""A median level that 3% of everyday photos are under. The model may need no help with them."""

_SMOOTH, _GRAINY, _GRAINY_ODDS = 2.0, 6.0, 0.02
_WEIGHT_STEPS = 10
"""Weights are rounded, so that like frames can share a batch."""

_LEAST_QUALITY = 0.01
"""The search takes the logarithm of quality, so a hopeless group must not make it zero."""


@dataclasses.dataclass(frozen=True)
class Group:
    """Corruptions that share a set."""

    corruptions: tuple[str, ...]
    norm_set: str
    agreement: float
    """The share of held-out pictures that got the clean picture's answer with `norm_set`."""

    agreement_before: float
    """The same share with the untouched model."""

    agreement_base: float | None = None
    """The same share with the codebook that this one extends."""

    helped: bool = True
    """If not, the training was dropped, and the set is what the base would mix or else `clean`."""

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
    """The group's share in the frame's damage; or the chance that the frame is clean."""

    norm_set: str
    """The heaviest set of `blend`."""

    quality: float
    """The chance that the frame gets the answer that a clean one would; 1 when it is clean."""

    blend: Blend = ()

    @classmethod
    def of_fault(cls, name: str) -> "Diagnosis":
        """Describe a picture that has one of `FAULTS`, which no set repairs."""
        return cls(name, name, 1.0, CLEAN, _LEAST_QUALITY)

    def unless(self, fault: str) -> "Diagnosis":
        """Return this, or if there is a fault its diagnosis, with whatever repair this one has."""
        named = self.of_fault(fault)
        return (
            dataclasses.replace(named, norm_set=self.norm_set, blend=self.blend) if fault else self
        )


UNDEGRADED = Diagnosis(CLEAN, CLEAN, 1.0, CLEAN, 1.0)


@dataclasses.dataclass(frozen=True)
class _Header:
    model: str
    fingerprint: str
    corruptions: tuple[str, ...]
    groups: tuple[Group, ...]
    clean_odds: float
    """How much commoner clean frames are on a robot than among the samples that were fitted on."""

    blended: bool
    """Whether the sets were trained to be mixed. Otherwise a frame gets one of them whole."""


_VERSION_1 = {"clean_odds": 20.0, "blended": False}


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
        return self.read(features(pixels))

    def read(self, measured: np.ndarray) -> Diagnosis:
        """As `diagnose`, from a frame's features."""
        distances = self.selector.distances(measured)
        chances = softmax(self._log_odds(grain(measured)) - distances)
        shares = np.bincount(self._group_index, chances)
        quality = float(shares @ [max(group.agreement, _LEAST_QUALITY) for group in self.groups])
        if shares[0] >= CLEAN_ENOUGH:
            dark = "low_light" in self.corruptions and median_level(measured) < _DARK
            name = "low_light" if dark else CLEAN
            return Diagnosis(name, name, float(shares[0]), CLEAN, quality)
        best = 1 + int(shares[1:].argmax())
        group, nearest = self.groups[best], np.argmax(chances * (self._group_index == best))
        blend = self._blend(shares) if self.blended else ((group.norm_set, 1.0),)
        if distances.min() > self.selector.reach[nearest]:
            blend = ((self._fallback, sum(weight for _, weight in blend)),)
        name, confidence = self.corruptions[nearest], float(shares[best])
        return Diagnosis(name, group.name, confidence, blend[0][0], quality, blend)

    def norms(self, blend: Blend) -> np.ndarray:
        """Mix sets."""
        own = self.sets[CLEAN]
        return sum((np.float32(weight) * (self.sets[name] - own) for name, weight in blend), own)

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
        header = _Header(
            self.model,
            self.fingerprint,
            self.corruptions,
            self.groups,
            self.clean_odds,
            self.blended,
        )
        FORMAT.save(path, dataclasses.asdict(header), sections)

    @classmethod
    def load(cls, path: Path) -> "Codebook":
        """Read a file that `save` wrote."""
        with FORMAT.open(path) as (description, sections):
            return cls(
                **vars(msgspec.convert({**_VERSION_1, **description}, _Header)),
                selector=Selector(**sections["selector"]),
                sets=sections["set"],
                exemplars=sections.get("exemplars", {}),
            )

    def _log_odds(self, seen_grain: float) -> np.ndarray:
        """Favour clean, unless even the flattest tile is grainy. Mere darkness needs no set."""
        grainy = self.blended and seen_grain > _GRAINY
        odds = np.log(_GRAINY_ODDS if grainy else self.clean_odds) * (self._group_index == 0)
        if seen_grain < _SMOOTH and "low_light" in self.corruptions:
            odds[self.corruptions.index("low_light")] = -np.inf
        return np.asarray(odds)

    def _blend(self, shares: np.ndarray) -> Blend:
        """Share the damage among the three likeliest groups' sets."""
        weights: dict[str, float] = {}
        top = 1 + np.argsort(-shares[1:])[:3]
        for index in top:
            name = self.groups[index].norm_set
            share = (1 - shares[0]) * shares[index] / shares[top].sum()
            weights[name] = weights.get(name, 0) + share
        heaviest = sorted(weights.items(), key=lambda pair: -pair[1])
        steps = np.diff(np.rint(_WEIGHT_STEPS * np.cumsum([0, *(each for _, each in heaviest)])))
        pairs = zip(heaviest, steps.tolist(), strict=True)
        return tuple((name, count / _WEIGHT_STEPS) for (name, _), count in pairs if count)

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
