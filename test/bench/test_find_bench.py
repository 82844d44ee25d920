import argparse
import json

import numpy as np

from focal_ros.bench.find.detector import Panorama
from focal_ros.bench.find.homes import buildings, furnished
from focal_ros.bench.find.rivals import Site, Thresholds


def test_a_rival_finds_what_its_detector_sees_and_only_that(data):
    (building,) = buildings(argparse.Namespace(data=data, half="fitted", things=3), 1, False)
    home = furnished(building)
    absent, present = home.episodes(3)[:2]
    middle, panoramas = present.boxes[0].mean(0), []
    for xy in home.stations:
        score = 0.5 * (np.linalg.norm(xy - middle[:2]) < 2)
        found = {present.text: [(score, *middle)], absent.text: [(0.01, *middle)]}
        panoramas.append(Panorama(found, dict.fromkeys(found, np.zeros(6))))
    site = Site(home, panoramas)
    for tuned in (Thresholds(0, 0.1, 0.2), Thresholds(0, 0.1, 0.2, 0.002)):
        hit, miss = site.search(present, tuned), site.search(absent, tuned)
        assert hit.success and 0 < hit.spl <= 1
        assert miss.outcome == "not_found" and miss.travel_m > max(hit.travel_m, 30)


def test_the_memory_benchmark_times_a_query(focal):
    table = json.loads(focal("bench", "memory", "--only", "query", "--records", 200, "--json")[1])
    assert table["query"]["records"] == 200 and table["query"]["ms"] > 0
