"""The fitted energy: small heads that read, from one encoder pass, how far a view is from right."""

import dataclasses
from pathlib import Path

import numpy as np

from focal_ros.canonical.family import Family
from focal_ros.canonical.light import Colour, Contrast
from focal_ros.canonical.warps import Rotation
from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import Images
from focal_ros.runtime.stored import Description, FileFormat, Sections

FORMAT = FileFormat("canonical", 1, "fitted energy", "Make one with `focal calibrate`.")
"""The version covers the layout, `read`, `warps.disc` and the families' cues."""

SHIPPED = Path(__file__).parent / "energies"
FAMILIES: dict[str, Family] = {"rotation": Rotation(), "colour": Colour(), "contrast": Contrast()}
HARMONICS = 8


@dataclasses.dataclass(frozen=True)
class Head:
    """One hidden layer, beside a linear path. Its inputs are `read`'s features, then the cues."""

    mean: np.ndarray
    spread: np.ndarray
    hidden: np.ndarray
    """(inputs + 1, units); the last row is the bias, as in `output`."""

    output: np.ndarray
    """(units + inputs + 1, outputs)."""

    tolerance: np.ndarray
    """For colour and contrast, the largest correction that good frames are commonly given."""

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the correction that is still needed or, for rotation, `harmonics` weights."""
        scaled = np.column_stack([(inputs - self.mean) / self.spread, np.ones(len(inputs))])
        scaled = scaled.astype(np.float32)
        # einsum stays on this thread; BLAS would leave workers spinning against the encoder's.
        units = np.einsum("ni,iu->nu", scaled, self.hidden).clip(0)
        return np.asarray(np.einsum("ni,io->no", np.hstack([units, scaled]), self.output))


@dataclasses.dataclass(frozen=True)
class FittedEnergy:
    """A head for each of `FAMILIES`, for one encoder."""

    model: str
    fingerprint: str
    heads: dict[str, Head]

    def head_for(self, family: Family) -> Head | None:
        """Return the head that judges a family, if there is one."""
        names = (name for name, own in FAMILIES.items() if type(own) is type(family))
        return self.heads.get(next(names, ""))

    def save(self, path: Path) -> None:
        """Write one safetensors file."""
        description = {"model": self.model, "fingerprint": self.fingerprint}
        FORMAT.save(path, description, {name: vars(head) for name, head in self.heads.items()})


def open_fitted(path: str, network: Network) -> FittedEnergy | None:
    """Load the file at `path`, or else the one that ships for this encoder, if any does."""

    def build(description: Description, sections: Sections) -> FittedEnergy:
        heads = {name: Head(**arrays) for name, arrays in sections.items()}
        return FittedEnergy(description["model"], description["fingerprint"], heads)

    return FORMAT.fitted_for(network.card, path, SHIPPED, build)


def read(network: Network, images: Images) -> tuple[np.ndarray, np.ndarray]:
    """Return unit embeddings, and features: those and the mean of any mid-layer's tokens."""
    embeddings, *middle = network.outputs(
        images, reduce=lambda outputs: [outputs[0], *(each.mean(1) for each in outputs[1:])]
    )
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    return embeddings, np.hstack([embeddings, *middle])


def harmonics(degrees: np.ndarray) -> np.ndarray:
    """Return (..., 2 HARMONICS). Times the rotation head's output, it is the log odds of a turn."""
    phases = np.radians(degrees)[..., None] * np.arange(1, HARMONICS + 1)
    return np.concatenate([np.cos(phases), np.sin(phases)], -1)
