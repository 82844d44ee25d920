"""Trains either form: a head on CLIP's frozen mid-layer, or a small ResNet from scratch."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.optimize import isotonic_regression
from torch import Tensor, nn

from focal_ros.errors import ModelError
from focal_ros.progress import track
from focal_ros.runtime.device import resolve_device
from focal_ros.runtime.network import Network
from focal_ros.runtime.precision import reduced_precision
from focal_ros.runtime.threads import torch_threads
from focal_ros.runtime.training import train
from focal_ros.scoring.encoder import Encoder, EncoderConfig
from focal_ros.trajectory.footage import SIDE_PX, Footage, augmented
from focal_ros.trajectory.head import Compressor, PoseHead, open_head
from focal_ros.trajectory.losses import trajectory_loss, vicreg_loss
from focal_ros.trajectory.resnet import SIDE, SmallResNet
from focal_ros.trajectory.settings import TrainingConfig

_UNITS, _WIDTH, _PROJECTED = 384, 128, 256
_AUGMENTATIONS = 2
_BATCH = {"head": 96, "resnet": 48}

Draw = Callable[[np.ndarray, np.random.Generator], Tensor]
"""Makes inputs for rows of (left, centre, right): those three, then the centre twice augmented."""


@dataclasses.dataclass(frozen=True)
class Encoded:
    """Footage after the frozen encoder."""

    footage: Footage
    compressor: Compressor
    values: np.ndarray
    """(1 + augmentations, frames, width); the first are of the frames as they are."""

    @classmethod
    def of(cls, network: Network, footage: Footage) -> "Encoded":
        """Pass each frame, and some augmentations of it, through the encoder."""
        frames, random = footage.frames, np.random.default_rng(0)
        compressor = Compressor.fit(network.output(1, frames[:: len(frames) // 400 + 1]))
        values = []
        for start in track(range(0, len(frames), 16), "Encoding views"):
            few = list(frames[start : start + 16])
            few += [augmented(each, SIDE_PX, random) for each in few * _AUGMENTATIONS]
            (small,) = network.outputs(few, reduce=lambda outputs: [compressor(outputs[1])])
            values.append(small.reshape(1 + _AUGMENTATIONS, -1, small.shape[-1]))
        return cls(footage, compressor, np.concatenate(values, 1))


def train_and_save(
    form: str, footage: Footage, config: TrainingConfig, encoding: EncoderConfig, path: Path
) -> None:
    """Train the form `head` or `resnet`, and write it to `path`."""
    device = resolve_device(encoding.device)
    with torch_threads(encoding.threads):
        if form == "resnet":
            train_resnet(footage, config, device).save(path)
            return
        network = Encoder(encoding).network
        if len(network.outputs(footage.frames[:1])) < 2:
            raise ModelError(f"{network.card.name} has no mid-layer. Use a ViT.")
        shipped = open_head("", network)
        angles = shipped.angles if shipped else None
        train_head(Encoded.of(network, footage), config, device, angles).save(path, network)


def train_head(
    encoded: Encoded, config: TrainingConfig, device: str, angles: np.ndarray | None = None
) -> PoseHead:
    """Return the head. `angles` stands in for its own scale of degrees if no poses are known."""
    torch.manual_seed(config.seed)
    values = torch.from_numpy(encoded.values).to(device)
    layers = nn.Linear(values.shape[-1], _UNITS), nn.Linear(_UNITS, _WIDTH)

    def draw(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        # With so few augmentations of each frame, the frame itself is one of the choices.
        choices = np.tile(np.arange(len(values)), (len(rows), 1))
        first, second = random.permuted(choices, axis=1).T[:2]
        return torch.cat(
            [values[0, rows.T.ravel()], values[first, rows[:, 1]], values[second, rows[:, 1]]]
        )

    model = nn.Sequential(layers[0], nn.ReLU(), layers[1])
    _train("head", model, _WIDTH, draw, encoded.footage, config, device)
    hidden, output = (
        torch.column_stack([each.weight, each.bias]).detach().cpu().numpy() for each in layers
    )
    angles = np.array([[0.0, 1.0], [0, 90]]) if angles is None else angles
    head = PoseHead(encoded.compressor, hidden, output, angles)
    pairs = encoded.footage.pairs
    if len(pairs) < 100:
        return head
    a, b = head.from_compressed(encoded.values[0])[pairs[:, :2].T.astype(int)]
    table = np.column_stack([np.linalg.norm(a - b, axis=1), pairs[:, 2]])
    distances, degrees = np.transpose(
        [np.median(each, 0) for each in np.array_split(table[table[:, 0].argsort()], 16)]
    )
    rising = [np.append(0, distances), np.append(0, isotonic_regression(degrees).x)]
    return dataclasses.replace(head, angles=np.array(rising))


def train_resnet(footage: Footage, config: TrainingConfig, device: str) -> SmallResNet:
    """Return the network, on the CPU."""
    torch.manual_seed(config.seed)
    model, plain = SmallResNet(config.resnet_width), shrunk(footage.frames)
    larger = shrunk(footage.frames, 2 * SIDE)

    def draw(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        varied = [augmented(larger[row], SIDE, random) for row in np.tile(rows[:, 1], 2)]
        return torch.from_numpy(np.concatenate([plain[rows.T.ravel()], varied])).to(device)

    _train("resnet", model, 8 * config.resnet_width, draw, footage, config, device)
    return model.cpu()


def shrunk(frames: Sequence[np.ndarray], side_px: int = SIDE) -> np.ndarray:
    """Squash frames to the ResNet's input."""
    return np.array(
        [cv2.resize(each, (side_px, side_px), interpolation=cv2.INTER_AREA) for each in frames]
    )


def _train(
    form: str,
    model: nn.Module,
    width: int,
    draw: Draw,
    footage: Footage,
    config: TrainingConfig,
    device: str,
) -> None:
    projector: list[nn.Module] = []
    for inputs in (width, _PROJECTED):
        projector += [nn.Linear(inputs, _PROJECTED), nn.BatchNorm1d(_PROJECTED), nn.ReLU()]
    projector.append(nn.Linear(_PROJECTED, _PROJECTED))
    both = nn.ModuleList([model, nn.Sequential(*projector)]).to(device)

    def loss_of(random: np.random.Generator) -> Tensor:
        random = np.random.default_rng([config.seed, int(random.integers(2**63))])
        rows = random.choice(footage.triplets, _BATCH[form])
        with reduced_precision(device):
            features = model(draw(rows, random))
            a, b = (both[1](each).float() for each in features.chunk(5)[3:])
        return vicreg_loss(a, b) + config.trajectory_weight * trajectory_loss(
            *features.float().chunk(5)[:3]
        )

    content = hashlib.sha256(shrunk(footage.frames, 8).tobytes() + footage.triplets.tobytes())
    shapes = [tuple(each.shape) for each in both.parameters()]
    train(both, loss_of, config.steps, 2e-3, (f"the {form}", config, content.hexdigest(), shapes))
