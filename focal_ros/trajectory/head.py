"""The trained head on CLIP's mid-layer. It runs without torch."""

import dataclasses
from pathlib import Path

import numpy as np

from focal_ros.runtime.network import Network
from focal_ros.runtime.stored import FileFormat

FORMAT = FileFormat("trajectory", 1, "trajectory head", "Make one with `focal trajectory train`.")
SHIPPED = Path(__file__).parent / "heads"
COMPRESSION = 32


@dataclasses.dataclass(frozen=True)
class Compressor:
    """Takes principal components over channels and over patches, and keeps the liveliest pairs."""

    channels: np.ndarray
    """(components, channels), as `patches` is (components, patches)."""

    patches: np.ndarray
    kept: np.ndarray
    """Flat indices of the pairs."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, tokens: np.ndarray) -> "Compressor":
        """Take (frames, patches, channels). Every channel and every patch counts alike."""
        x = tokens - tokens.mean(0)
        x /= (of_channel := x.std((0, 1)) + 1e-6)
        x /= (of_patch := x.std((0, 2)) + 1e-6)[:, None]
        channels = _components(x.reshape(-1, x.shape[2]))[: x.shape[2] // 8]
        patches = _components((x @ channels.T).swapaxes(1, 2).reshape(-1, x.shape[1]))
        channels, patches = channels / of_channel, patches / of_patch
        pairs = (patches @ (tokens @ channels.T)).reshape(len(x), -1)
        kept = np.argsort(-pairs.std(0))[: x[0].size // COMPRESSION]
        spread = np.sqrt(pairs[:, kept].std(0) + 1e-6)  # Halfway to whitening.
        return cls(
            channels, patches, kept, pairs[:, kept].mean(0), spread * np.sqrt(np.mean(spread**2))
        )

    def __call__(self, tokens: np.ndarray) -> np.ndarray:
        """Return (frames, values)."""
        # einsum stays on this thread; BLAS would leave workers spinning against the encoder's.
        pairs = np.einsum(
            "qp,npk->nqk", self.patches, np.einsum("npc,kc->npk", tokens, self.channels)
        )
        rows, columns = np.divmod(self.kept.astype(int), len(self.channels))
        return np.asarray((pairs[:, rows, columns] - self.mean) / self.spread)


def _components(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.eigh(rows.T @ rows)[1].T[::-1])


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
