"""The trained head on CLIP's mid-layer. It runs without torch."""

import dataclasses
from pathlib import Path

import numpy as np

from focal_ros.runtime.network import Network
from focal_ros.runtime.stored import Format

FORMAT = Format("trajectory", 1, "trajectory head", "Make one with `focal trajectory train`.")
SHIPPED = Path(__file__).parent / "heads"
COMPRESSION = 32


@dataclasses.dataclass(frozen=True)
class Compressor:
    """Keeps the principal components of each token, a 32nd of its channels."""

    basis: np.ndarray
    offset: np.ndarray
    """Each position's mean in that basis."""

    @classmethod
    def fit(cls, tokens: np.ndarray) -> "Compressor":
        """Take (frames, patches, channels). Every channel counts alike."""
        mean = tokens.mean(0)
        rows = (tokens - mean).reshape(-1, tokens.shape[-1])
        rows /= (spread := rows.std(0) + 1e-6)
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        kept = slice(-(len(spread) // COMPRESSION), None)
        basis = axes[:, kept] / spread[:, None] / np.sqrt(variances[kept].mean() + 1e-9)
        return cls(basis, mean @ basis)

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        """Return (frames, values)."""
        # einsum stays on this thread; BLAS would leave workers spinning against the encoder's.
        small = np.einsum("npc,kc->npk", tokens, np.ascontiguousarray(self.basis.T)) - self.offset
        return np.asarray(small.reshape(len(tokens), self.offset.size))


@dataclasses.dataclass(frozen=True)
class PoseHead:
    """From mid-layer tokens to a unit vector that moves steadily as the camera does."""

    compressor: Compressor
    hidden: np.ndarray
    """(units, inputs + 1); the last column is the bias, as in `output`."""

    output: np.ndarray
    angles: np.ndarray
    """Rising distances between embeddings, and the usual degrees at each; (2, N)."""

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        """Return (frames, width)."""
        return self.from_compressed(self.compressor(tokens))

    def from_compressed(self, values: np.ndarray) -> np.ndarray:
        """Skip the compressor."""
        units = (np.einsum("ni,ui->nu", values, self.hidden[:, :-1]) + self.hidden[:, -1]).clip(0)
        raw = np.einsum("nu,wu->nw", units, self.output[:, :-1]) + self.output[:, -1]
        return np.asarray(raw / np.linalg.norm(raw, axis=1, keepdims=True))

    def rotation_deg(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Estimate how far a camera has gone round a thing. It levels off for unlike views."""
        return np.asarray(np.interp(np.linalg.norm(a - b, axis=-1), *self.angles))

    def save(self, path: Path, network: Network) -> None:
        """Write one safetensors file."""
        own = {name: getattr(self, name) for name in ("hidden", "output", "angles")}
        description = {"model": network.card.name, "fingerprint": network.card.fingerprint}
        FORMAT.save(path, description, {"compressor": vars(self.compressor), "head": own})


def open_head(path: str, network: Network) -> PoseHead | None:
    """Load the file at `path`, or else the one that ships for this encoder, if any does."""
    return FORMAT.fitted_for(
        network.card,
        path,
        SHIPPED,
        lambda _, parts: PoseHead(Compressor(**parts["compressor"]), **parts["head"]),
    )
