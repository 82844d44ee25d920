"""`focal bench trajectory`: what the trajectory loss adds to VICReg and to the frozen backbone."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from focal_ros.bench.common import Table, Tally, add_common, add_parts, positive, race, report
from focal_ros.bench.trajectory.sets import SEEN, TRAIN, ViewSet, eth80, renders
from focal_ros.errors import ModelError
from focal_ros.progress import track
from focal_ros.recognition.steering import ClipSteering
from focal_ros.runtime.device import resolve_device
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.trajectory.head import PoseHead, open_head
from focal_ros.trajectory.settings import TrainingConfig

PARTS = ("eth80", "renders", "resnet", "time")
_SEEDS = 3
_LOSSES: dict[str, dict[str, Any]] = {"vicreg": {"trajectory_weight": 0}, "trajectory": {}}

EXAMPLES = ["focal bench trajectory --data DATA"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    add_parts(parser, PARTS)
    parser.add_argument("--objects", type=positive, help="Use only the first few of each category.")
    parser.add_argument("--seeds", type=positive, default=_SEEDS, help="Of each head and probe.")
    parser.add_argument(
        "--resnet-steps", type=positive, default=800, help="Of each of its two runs."
    )
    parser.add_argument("--plot", type=Path, help="Draw the renders' joint embedding to this PNG.")


def run(args: argparse.Namespace) -> None:
    """Print ETH-80's rows under the methods' own names, and the other parts' under theirs."""
    scorer, table = ViewScorer(), Table()
    if not (shipped := open_head("", scorer.encoder.network)):
        raise ModelError("No trajectory head ships for these weights of CLIP.")
    for part in args.only:
        if part == "time":
            rows = _time(scorer)
        elif part == "resnet":
            rows = _resnets(eth80(args), args)
        else:
            views = eth80(args) if part == "eth80" else renders(args)
            rows = _heads(
                views, scorer, shipped, args.seeds, args.plot if part == "renders" else None
            )
        table.update(
            {key if part == "eth80" else f"{part}/{key}": row for key, row in rows.items()}
        )
    report(table, args)


def _heads(
    views: ViewSet, scorer: ViewScorer, shipped: PoseHead, seeds: int, plot: Path | None
) -> Table:
    from focal_ros.bench.trajectory.probes import evaluate
    from focal_ros.trajectory.training import Encoded, train_head

    network, shape = scorer.encoder.network, (*views.images.shape[:2], -1)
    encoded = Encoded.of(network, views.footage())
    frozen, middle, small, ours = network.outputs(
        views.images.reshape(-1, *views.images.shape[2:]),
        reduce=lambda found: [*found, encoded.compressor(found[1]), shipped(found[1])],
    )
    middle = _lossless(views, middle.reshape(shape))
    features = {"frozen": frozen, "mid_layer": middle, "mid_layer_32x": small, "shipped": ours}
    tally = Tally()
    for seed in range(seeds):
        for method, settings in _LOSSES.items():
            head = train_head(
                encoded, TrainingConfig(seed=seed, **settings), resolve_device("auto")
            )
            features[method] = head.from_compressed(small)
        for method, each in track(features.items(), "Probes", len(features)):
            tally.add(method, **evaluate(views, each.reshape(shape), seed))
    table = tally.table()
    for method in _LOSSES:
        for metric in ("semantic", "relative_pose", "relative_pose_unseen"):
            table[method][f"{metric}_range"] = np.ptp(tally.rows[method][metric])
    table["shipped"].update(_rotation_error(views, shipped, ours.reshape(shape)))
    if plot:
        from focal_ros.bench.trajectory.picture import draw

        draw(views, {method: features[method].reshape(shape) for method in _LOSSES}, plot)
    return table


def _lossless(views: ViewSet, features: np.ndarray) -> np.ndarray:
    """Turn standardised features into the span of the training views, where a probe learns."""
    features -= features[views.roles == TRAIN][:, views.known].mean((0, 1))
    train = features[views.roles == TRAIN][:, views.known].reshape(-1, features.shape[-1])
    train /= (spread := train.std(0) + 1e-6)
    lengths, axes = np.linalg.eigh(train @ train.T)
    cosines = features.reshape(-1, len(spread)) @ (train / spread).T
    return np.asarray(cosines @ (axes[:, 1:] / np.sqrt(lengths[1:].clip(1e-3))))


def _rotation_error(views: ViewSet, head: PoseHead, embeddings: np.ndarray) -> dict[str, float]:
    """Take pairs of one object's views that are up to 90 degrees apart."""
    truth = np.degrees(np.arccos((views.directions @ views.directions.T).clip(-1, 1)))
    a, b = np.nonzero((truth > 1) & (truth < 91))
    tested = embeddings[views.roles >= SEEN]
    estimates = head.rotation_deg(tested[:, a], tested[:, b])
    return {
        "rotation_error_deg": float(np.median(abs(estimates - truth[a, b]))),
        "rotation_correlation": np.corrcoef(estimates.ravel(), np.tile(truth[a, b], len(tested)))[
            0, 1
        ],
    }


def _resnets(views: ViewSet, args: argparse.Namespace) -> Table:
    """One run with the loss and one without, on ETH-80."""
    import torch

    from focal_ros.bench.trajectory.probes import evaluate
    from focal_ros.trajectory.training import shrunk, train_resnet

    table = {}
    pixels = torch.from_numpy(shrunk(list(views.images.reshape(-1, *views.images.shape[2:]))))
    for method, settings in _LOSSES.items():
        model = train_resnet(
            views.footage(), TrainingConfig(args.resnet_steps, **settings), resolve_device("auto")
        )
        with torch.no_grad():
            features = torch.cat([model(each) for each in pixels.split(256)])
        table[method] = evaluate(views, features.view(*views.images.shape[:2], -1).numpy(), 0)
    return table


def _time(scorer: ViewScorer) -> Table:
    """Score a VGA frame as the node does."""
    embedding = ClipSteering.of(scorer, pose_head="")
    plain = ClipSteering.of(scorer)
    rgb = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    ms = race(
        {"without": lambda: plain.rate([rgb], rgb), "with": lambda: embedding.rate([rgb], rgb)}, 20
    )
    return {
        "frame": {
            "ms": ms["with"],
            "ms_without": ms["without"],
            "added": ms["with"] / ms["without"] - 1,
        }
    }
