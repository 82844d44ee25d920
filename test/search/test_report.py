import json

import numpy as np
from scipy.spatial.transform import Rotation


def test_a_free_camera_that_turns_on_the_spot_reports_the_view_that_it_chose(focal):
    facing_away = ("--free-camera", "--start", 0.3, -1.3, 180)
    result = json.loads(focal("search", *facing_away, "--text", "a soccer ball", "--json")[1])
    best = result["best"]
    towards = np.subtract(result["position"], best["position"])
    ahead = Rotation.from_quat(best["quat_xyzw"]).apply((0, 0, 1))
    assert result["outcome"] == "found" and ahead @ towards > 0.8 * np.linalg.norm(towards)
    assert result["views"][1]["travel_m"] == 0 and best["stamp"] > result["first"]["stamp"]
    assert (np.diff([view["stamp"] for view in result["views"]]) > 0).all()
