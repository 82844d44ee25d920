"""`focal prepare`."""

import argparse
import subprocess
import sys

import numpy as np

from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.cli.flags import add_settings, settings_from
from focal_ros.frost.classifier import timm_network
from focal_ros.frost.settings import FrostConfig
from focal_ros.geometry.robot import RobotConfig
from focal_ros.progress import say
from focal_ros.recognition.catalogue import everyday_things
from focal_ros.recognition.default_texts import default_sentences
from focal_ros.recognition.settings import AnswerConfig
from focal_ros.scoring.encoder import Encoder
from focal_ros.scoring.scorer import ScorerConfig, ViewScorer
from focal_ros.search.models import load_answering
from focal_ros.sim.settings import SensorConfig, WorldConfig
from focal_ros.slots.backbone import backbone

EXAMPLES = ["focal prepare"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("--classifier", default=FrostConfig.model, help="The timm model for FROST.")
    parser.add_argument(
        "--diffusion", action="store_true", help="Also fetch the diffusion model and the VAE."
    )
    parser.add_argument("--diffusion-model", default=CanonicalConfig.diffusion_model, help="Which.")
    parser.add_argument("--vae-model", default=CanonicalConfig.vae_model, help="Which.")
    add_settings(parser, ScorerConfig, AnswerConfig, skip=["examples"])


def run(args: argparse.Namespace) -> None:
    """Fill the caches, after which nothing needs a network."""
    config = settings_from(args, ScorerConfig)
    scorer = ViewScorer(config)
    scorer.energy([np.zeros((64, 64), np.uint8)])  # The first one compiles the kernels.
    everyday_things(scorer)
    answering = load_answering(settings_from(args, AnswerConfig), config)
    if isinstance(answering, Encoder):
        answering.embed_images([np.zeros((64, 64), np.uint8)])
        answering.open_text_tower()  # For names that are first given on the robot.
        answering.embed_texts([*default_sentences(scorer), *scorer.sentences(scorer.labels)])
    timm_network(args.classifier, config)
    if args.diffusion:
        from focal_ros.canonical import pretrained

        pretrained.load("DiffusionPipeline", args.diffusion_model, config)
        pretrained.load("AutoencoderKL", args.vae_model, config)
    from focal_ros.sim.simulator import Simulator
    from focal_ros.sim.world import load_world

    simulator = Simulator(
        load_world(WorldConfig()), RobotConfig(), SensorConfig(device=config.device)
    )
    simulator.capture()  # The first render and scan compile their kernels.
    simulator.scan()
    backbone(config)  # Last, so that all else is ready even if transformers refuses this torch.
    say(f"The models are ready on {scorer.encoder.network.backend}.")


def prepare_apart() -> None:
    """Prepare the default models in a process that then exits, and takes torch's memory with it."""
    if status := subprocess.run(
        [sys.executable, "-m", "focal_ros", "prepare"], check=False
    ).returncode:
        sys.exit(status)
