import json

import numpy as np


def test_a_free_camera_that_turns_on_the_spot_reports_the_view_that_it_chose(focal):
    facing_away = ("--free-camera", "--start", 0.3, -1.3, 180, "--max-moves", 2)
    result = json.loads(focal("search", *facing_away, "--text", "a soccer ball", "--json")[1])
    assert result["travel_m"] == 0 and result["best"]["confidence"] == result["confidence"]
    assert result["best"]["confidence"] > result["first"]["confidence"] + 0.5
    assert (np.diff([view["stamp"] for view in result["views"]]) > 0).all()
