from support.live_page import user_at, write_scene
from support.ros import simulation

# isort: split
from diagnostic_msgs.msg import DiagnosticArray


def test_a_phone_stops_and_replaces_the_goals_of_another_client(scorer, tmp_path):
    settings = {"port": 18490, "camera_hz": 3, "width": 320, "height": 240, "answer_model": ""}
    settings.update(write_scene(tmp_path / "scene.ply"), stale_s=20, max_rate_hz=1)
    with simulation("frost", view=True, **settings) as ros:
        reports = ros.collect(DiagnosticArray, "/diagnostics")
        url = ros.until(
            lambda: next(
                (v.value for report in reports for v in report.status[0].values if v.key == "url"),
                None,
            )
        )
        with user_at(url, 360, 640) as user:
            user.sees("status", "Ready")
            ros.send(text="a coin")
            user.sees("status", "another program's goal.*searched")
            user.sees_marks("Not searched")
            user.presses("Stop")
            user.sees("status", "^Stopped")

            other, _ = ros.send(text="a coin")
            user.sees("status", "another program's goal…")
            user.clicks_the_middle()
            assert ros.result(other).outcome == "preempted"
