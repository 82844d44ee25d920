"""What a replay gathers, from a list of diagnoses in place of a bag."""

import numpy as np

from focal_ros.frost.codebook import Diagnosis
from focal_ros.replay.reading import BagFrame
from focal_ros.replay.scoring import ScoredFrame
from focal_ros.replay.summary import Recording, Summary

START_S = 100.0
GREY = np.full((24, 32, 3), 128, np.uint8)


def gathered(diagnoses, pose_at=lambda offset_s: None, damage=(), picture=GREY):
    """The camera runs at 10 Hz, and None is a frame that did not come."""
    summary, arrivals_s = Summary(), []
    for index, name in enumerate(diagnoses):
        if name:
            arrivals_s.append(time_s := START_S + index / 10)
            score = {"energy": index % 999 / 1e4, "labels": ["mug"], "probabilities": [0.5]}
            frame, seen = BagFrame(None, index, time_s, time_s), Diagnosis.of_fault(name)
            scored = ScoredFrame(frame, score, seen, None, False, picture)
            summary.add(scored, pose_at(index / 10), index / len(diagnoses))
    end_s = START_S + (len(diagnoses) - 1) / 10
    recording = Recording("/eye", START_S, end_s, arrivals_s, damage, False, "eye", "map")
    return summary, summary.findings(recording)
