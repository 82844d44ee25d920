import json

import numpy as np

from focal_ros.bench.teach.fitting import fit_matches, lists


def test_two_objects_of_each_set_are_named(data, focal):
    flags = ["--only", "scans", "eth80", "--objects", 2, "--json"]
    table = json.loads(focal("bench", "teach", "--data", data, *flags)[1])
    for row in (table["scans/ours"], table["eth80/ours"]):
        assert row["samples"] == 2 and row["error"] == row["error_low"] == 0 < row["error_high"]
    assert table["scans/ours"]["named"] > table["scans/ours"]["untaught_accepted"]


def test_the_fit_puts_the_threshold_between_right_and_wrong_matches():
    random = np.random.default_rng(0)
    matches = np.eye(8) + random.normal(0, 0.15, (8, 8))
    cases = [
        (np.column_stack([np.ones(8), row, np.zeros(8)]), at) for at, row in enumerate(matches)
    ]
    bias, slope, _ = fit_matches(lists(cases, random))
    assert slope > 0 and 0.3 < -bias / slope < 0.7
