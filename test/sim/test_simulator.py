import dataclasses

import numpy as np
import pytest

from focal_ros.corruption_names import CORRUPTIONS
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import bearing, transform
from focal_ros.geometry.robot import RobotConfig
from focal_ros.recordings.keyframes import sharpness
from focal_ros.sim.sensor_faults import measured_depth
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import STEP_S, Simulator
from focal_ros.splats.render import make_renderer


@pytest.fixture(scope="module")
def make(room):
    renderer = make_renderer(room.parts)

    def make(drive="differential", **sensors):
        return Simulator(
            room, RobotConfig(drive=drive), SensorConfig(width=160, height=120, **sensors), renderer
        )

    return make


def drive(simulator, seconds, *velocity):
    for _ in range(round(seconds / STEP_S)):
        simulator.body.command_velocity(*velocity)
        simulator.step()
    return simulator


def test_commands_are_limited_and_time_out(make):
    simulator = drive(make(), 0.2, 9, 9, 0)
    np.testing.assert_allclose(simulator.body.velocity, (0.16, 0, 0))
    np.testing.assert_allclose(drive(simulator, 1, 9, 9, -9).body.velocity, (0.4, 0, -1.2))
    simulator.body.command_head(9, np.pi)
    for _ in range(40):
        simulator.step()
    assert not simulator.body.velocity.any()
    np.testing.assert_allclose(np.degrees(simulator.body.head), (170, 70))


def test_each_drive_moves_as_it_can_and_nan_means_stop(make):
    assert drive(make("holonomic"), 1, 0, 0.3, 0).body.place[1] > 0.2
    assert drive(make("none"), 1, 0.3, 0, 1).body.travel_m == 0
    assert drive(make(), 1, 0.3, 0, np.nan).body.travel_m == 0


def test_a_collision_stops_the_robot_once_and_it_can_back_away(make):
    body = (simulator := drive(make(), 5, 0.4, 0, 0)).body
    assert (
        body.touching and body.collisions == 1 and body.place[0] == pytest.approx(-0.67, abs=0.06)
    )
    assert drive(simulator, 1, -0.2, 0, 0).body.place[0] < -0.75 and not body.touching


def test_the_sensors_agree_with_the_room(make, room):
    simulator = make()
    capture, scan = simulator.capture(), simulator.scan()
    np.testing.assert_allclose(scan.ranges_m[[180, 270, 0]], (1.3, 2.5, 1.25), atol=0.07)
    points = transform(capture.stance.T_world_optical, capture.camera.lift(capture.depth_m))
    teapot = points[capture.instance == room.labels.index("teapot") + 1]
    assert len(teapot) and np.linalg.norm(teapot - room.target, axis=1).max() < 0.2


def test_a_seed_reproduces_a_run(make):
    def run(seed):
        faults = {
            "odometry_drift": 0.05,
            "depth_noise": 0.01,
            "corruption": "impulse_noise",
            "lighting_swing": 0.3,
        }
        simulator = drive(make(seed=seed, **faults), 2, 0.3, 0, 0.5)
        return (
            simulator.capture().rgb,
            simulator.capture().depth_m,
            simulator.body.odometry - simulator.body.place,
        )

    for a, b, other in zip(run(1), run(1), run(2), strict=True):
        np.testing.assert_array_equal(a, b)
        assert not np.array_equal(a, other, equal_nan=True) and a.any()


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_each_corruption_can_be_switched_on_and_repeats(make, name):
    simulator = make()
    clean = simulator.capture().rgb
    simulator.sensors = dataclasses.replace(simulator.sensors, corruption=name, severity=5)
    assert abs(simulator.capture().rgb.astype(int) - clean).mean() > 1
    np.testing.assert_array_equal(simulator.capture().rgb, simulator.capture().rgb)


def test_latency_delays_frames_but_keeps_their_stamp_and_pose(make):
    simulator = make(latency_s=0.2)
    simulator.expose()
    assert not drive(simulator, 0.15, 0.4, 0, 0).arrived()
    (frame,) = drive(simulator, 0.05, 0.4, 0, 0).arrived()
    assert frame.stamp_s == 0 and frame.stance.xy[0] == -1.75


def test_blur_follows_speed_and_roll_and_lighting_act(make):
    np.testing.assert_array_equal(
        make(exposure_s=0.1).capture().rgb, (plain := make().capture()).rgb
    )
    sharp, blurred = (
        drive(make(exposure_s=seconds), 0.4, 0, 0, 1.2).capture().rgb for seconds in (0, 0.1)
    )
    assert sharpness(blurred) < 0.8 * sharpness(sharp)
    assert (
        abs(make(camera_roll_deg=180).capture().rgb[::-1, ::-1].astype(int) - plain.rgb).mean()
        < 0.5
    )
    assert make(lighting=0.5).capture().rgb.mean() == pytest.approx(plain.rgb.mean() / 2, abs=1)


def test_depth_is_lost_at_edges_on_black_and_up_close_but_not_on_plain_surfaces():
    depth_m, rgb = np.full((120, 240), 2, np.float32), np.full((120, 240, 3), 128, np.uint8)
    depth_m[40:80, 100:140], depth_m[100:, 200:], rgb[:30, :30], rgb[9:12, 180:183] = (
        0.5,
        0.2,
        5,
        255,
    )
    sensors, camera = SensorConfig(depth_holes=1, depth_min_m=0.3), Pinhole.centred(240, 120, 200)
    lost = np.isnan(measured_depth(depth_m, rgb, sensors, camera, np.random.default_rng(0)))
    assert lost[:30, :30].all() and lost[100:, 200:].all() and lost[9:12, 180:183].all()
    assert lost[45:75, 86:100].all()  # The other eye's shadow is 200 * 0.05 * (2 - 0.5) px wide.
    assert not (lost[45:75, :84].any() or lost[45:75, 102:138].any() or lost[45:75, 142:].any())


def test_glare_is_seen_only_towards_the_sun(make):
    plain = make().capture()
    heading_deg = np.degrees(bearing(plain.stance.forward)[0])
    ahead, aside, behind = (
        make(glare=2, glare_from_deg=heading_deg + turn_deg).capture().rgb - plain.rgb.astype(float)
        for turn_deg in (0, 30, 180)
    )
    assert ahead.mean() > 30 and abs(behind.mean()) < 2
    assert aside[:, :80].mean() > aside[:, 80:].mean() + 20


def test_the_camera_sways_after_a_drive_and_then_rests(make):
    def change(simulator):
        return abs(
            simulator.capture().rgb - drive(simulator, 0.1, 0, 0, 0).capture().rgb.astype(int)
        )

    simulator = drive(drive(make(sway_deg=3), 0.5, 0.2, 0, 0), 0.4, 0, 0, 0)
    assert change(simulator).mean() > 1 > 10 * change(drive(simulator, 4, 0, 0, 0)).mean()


def test_one_setting_gives_real_sensors_and_each_fault_can_still_be_set(make):
    plain, real = make().capture(), make(real_sensors=True).capture()
    assert 2 < abs(real.rgb - plain.rgb.astype(int)).mean() < 30
    assert 0.01 < np.isnan(real.depth_m).mean() - np.isnan(plain.depth_m).mean() < 0.3
    assert SensorConfig(real_sensors=True, dirt=0.7).dirt == 0.7
    assert make(depth_camera=False).capture().depth_m is None
