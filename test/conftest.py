import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules are loaded, so a seed would not repeat.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("FOCAL_DATA"):
        pytest.skip("set FOCAL_DATA to the data folder")
    return Path(os.environ["FOCAL_DATA"]).resolve()


@pytest.fixture(scope="session")
def scorer():
    from focal_ros import ViewScorer

    return ViewScorer()


@pytest.fixture(scope="session")
def models(scorer):
    from focal_ros.recognition.steering import ClipSteering
    from focal_ros.search.models import Models, load_answering
    from focal_ros.search.settings import SearchConfig

    return Models(ClipSteering.of(scorer), answering=load_answering(SearchConfig(), scorer.config))


@pytest.fixture(scope="session")
def room():
    from focal_ros.sim.settings import WorldConfig
    from focal_ros.sim.world import load_world

    return load_world(WorldConfig())


@pytest.fixture(scope="session")
def apartment(data):
    from focal_ros.sim.settings import WorldConfig
    from focal_ros.sim.world import load_world

    return load_world(WorldConfig(scene=data / "splats/apartment"))


@pytest.fixture(scope="session")
def things(room):
    """Close-ups of the built-in room's objects, by label."""
    from focal_ros.geometry.camera import Pinhole
    from focal_ros.geometry.poses import look_at
    from focal_ros.splats.render import make_renderer

    shots = {
        "teapot": ((0.1, 1, 0.95), (0.1, 0, 0.7)),
        "banana": ((1.7, 1.2, 0.95), (2.5, 1.45, 0.57)),
        "soccer ball": ((1.3, -1.3, 0.95), (1.9, -1.7, 0.1)),
    }
    poses = np.array([look_at(*shot) for shot in shots.values()])
    views = make_renderer(room.parts).render(poses, Pinhole.centred(320, 240, 560))
    return dict(zip(shots, views.rgb, strict=True))


@pytest.fixture(scope="session")
def photos(data):
    """Every 16th Flickr photo, with its class index."""
    import argparse

    from focal_ros.bench.common import labelled_photos

    return labelled_photos(argparse.Namespace(data=data), "flickr", 64)


@pytest.fixture
def focal(capsys):
    """Run the CLI in this process; return its status, output and errors."""
    from focal_ros.cli.main import main

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        return ended.value.code, *capsys.readouterr()

    return run
