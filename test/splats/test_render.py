import dataclasses

import numpy as np
import pytest
import torch
from gsplat.cuda import _torch_impl as gsplat
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.devices import needs_gpu, on_each_device
from support.splats import random_gaussians

from focal_ros.files import read_image
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, pose
from focal_ros.sim.shapes import ball, lit, panel
from focal_ros.splats import reference
from focal_ros.splats.cuda_depth import densest_depth
from focal_ros.splats.gaussians import Placed, concatenate
from focal_ros.splats.reference import psnr
from focal_ros.splats.render import make_renderer
from focal_ros.splats.surfaces import world_covariances

CAMERA = Pinhole(101, 75, 90, 80, 47.2, 40.1)
OUTSIDE = look_at((2.5, 0.4, 0.6), (0, 0, 0))


def by_gsplat(gaussians, T, camera, background=(0, 0, 0)):
    """gsplat's own PyTorch projection and harmonics, then the readable compositor."""
    means, scales, quats, _, colours, harmonics = (
        torch.tensor(each).double() for each in vars(gaussians).values()
    )
    K = torch.tensor(camera.matrix + np.outer((0.5, 0.5, 0), (0, 0, 1)))
    covariances, _ = gsplat._quat_scale_to_covar_preci(quats, scales, compute_preci=False)
    view = torch.tensor(np.linalg.inv(T))
    _, centres, depths, conics, _ = gsplat._fully_fused_projection(
        means, covariances, view[None], K[None], camera.width, camera.height
    )
    coefficients = torch.nn.functional.pad(harmonics, (0, 0, 1, 0))
    colours += gsplat._spherical_harmonics(
        gaussians.degree, means - torch.tensor(T[:3, 3]), coefficients
    )
    spreads = np.linalg.inv(conics[0].numpy()[:, [0, 1, 1, 2]].reshape(-1, 2, 2))
    return reference.composite(
        centres[0].numpy() - 0.5,
        spreads,
        depths[0].numpy(),
        gaussians.opacities,
        colours.clamp_min(0).numpy(),
        camera,
        background,
    )


@on_each_device
@given(st.integers(0, 10**6), st.integers(0, 3), st.floats(0.05, 3))
def test_matches_gsplat_from_inside_and_outside(device, seed, degree, distance):
    gaussians, direction = (
        random_gaussians(seed, degree=degree),
        Rotation.random(random_state=seed).apply((1, 0, 0)),
    )
    T = look_at(distance * direction, (0, 0, 0))
    (found,) = make_renderer([Placed(gaussians)], device).render(T[None], CAMERA, (0.2, 0.4, 1)).rgb
    assert psnr(found, by_gsplat(gaussians, T, CAMERA, (0.2, 0.4, 1))) > 48


def test_the_readable_projection_matches_gsplat():
    gaussians = random_gaussians(1)
    assert (
        psnr(
            reference.render_flat(gaussians, OUTSIDE, CAMERA), by_gsplat(gaussians, OUTSIDE, CAMERA)
        )
        > 60
    )


def test_skipping_hidden_chunks_changes_nothing():
    gaussians = concatenate(
        [random_gaussians(0, 40_000, size=0.008), random_gaussians(1, 200, size=0.1)]
    )
    (found,) = make_renderer([Placed(gaussians)], "cpu").render(OUTSIDE[None], CAMERA).rgb
    assert psnr(found, reference.render_flat(gaussians, OUTSIDE, CAMERA)) > 48


@given(st.integers(0, 999), st.floats(0.1, 10))
def test_moving_a_scene_with_its_camera_keeps_view_dependent_colour(seed, scale):
    gaussians, rotation = (
        random_gaussians(seed, degree=3),
        Rotation.random(random_state=seed).as_matrix(),
    )
    T_world_file = pose(scale * rotation, (3, -2, 1))
    moved = pose(rotation @ OUTSIDE[:3, :3], (T_world_file @ OUTSIDE)[:3, 3])
    still = make_renderer([Placed(gaussians)], "cpu").render(OUTSIDE[None], CAMERA, geometry=True)
    found = make_renderer([Placed(gaussians, T_world_file)], "cpu").render(
        moved[None], CAMERA, geometry=True
    )
    assert psnr(found.rgb, still.rgb) > 50
    assert np.nanmedian(found.depth_m / still.depth_m) == pytest.approx(scale, rel=1e-3)


def test_a_batch_equals_its_single_views():
    renderer = make_renderer(
        [Placed(random_gaussians(0, degree=1)), Placed(random_gaussians(1))], "cpu"
    )
    poses = np.array([look_at((2, y, 1), (0, 0, 0)) for y in range(-2, 3)])
    singly = [renderer.render(T[None], CAMERA).rgb[0] for T in poses]
    assert abs(renderer.render(poses, CAMERA).rgb.astype(int) - singly).max() <= 1
    assert renderer.render(poses[:0], CAMERA).rgb.shape == (0, 75, 101, 3)


@on_each_device
def test_depth_and_instances_are_true_to_the_shapes(device):
    floor = lit([panel((-2, -2, 0), (4, 0, 0), (0, 4, 0), (1, 1, 1), 0.05)])
    parts = [
        Placed(floor, instance=3),
        Placed(lit([ball(0.3, (1, 0, 0), 0.01)]), pose(position=(0, 0, 0.5)), 700),
    ]
    T, camera = look_at((-1.9, 0, 1), (0, 0, 0.5)), Pinhole.centred(160, 120, 150)
    views = make_renderer(parts, device).render(T[None], camera, geometry=True)
    points, instance = camera.lift(views.depth_m[0]) @ T[:3, :3].T + T[:3, 3], views.instance[0]
    assert np.quantile(abs(points[instance == 3][:, 2]), 0.99) < 0.005
    assert (
        np.quantile(abs(np.linalg.norm(points[instance == 700] - (0, 0, 0.5), axis=1) - 0.3), 0.9)
        < 0.01
    )
    assert instance[0, 0] == 0 and np.isnan(views.depth_m[0, 0, 0])


@given(st.integers(0, 999))
def test_the_depth_for_cuda_is_the_cpus(seed):
    one = dataclasses.replace(random_gaussians(seed, 1, size=0.3), opacities=[0.99])
    part = Placed(one, pose(0.5 * Rotation.random(random_state=seed).as_matrix()))
    (expected,) = make_renderer([part], "cpu").render(OUTSIDE[None], CAMERA, geometry=True).depth_m
    everywhere = (
        torch.tensor(each).float().expand(*expected.shape, *each.shape[1:])
        for each in world_covariances(part)
    )
    found = densest_depth(*everywhere, torch.tensor(OUTSIDE), torch.tensor(CAMERA.matrix)).numpy()
    assert np.nanmax(abs(found - expected)) < 1e-3


@on_each_device
def test_extreme_gaussians_and_an_empty_world_are_safe(device):
    gaussians = random_gaussians(0, 6)
    scales = np.array([0, 1e-20, 1e4, 1e12, 1e30, 0.1])[:, None] * np.ones(3)
    wild = dataclasses.replace(
        gaussians, scales=scales, means=gaussians.means * [[1], [1], [1], [1e20], [1], [1e30]]
    )
    assert make_renderer([Placed(wild)], device).render(
        OUTSIDE[None], CAMERA, geometry=True
    ).rgb.shape == (1, 75, 101, 3)
    empty = make_renderer([], device).render(OUTSIDE[None], CAMERA, (1, 1, 1), geometry=True)
    assert (empty.rgb == 255).all() and np.isnan(empty.depth_m).all() and not empty.instance.any()


@pytest.mark.parametrize(
    ("scene", "picture", "view"),
    [
        ("plant.splat", "plant", "--eye 0 -0.3 -1.15 --at 0 0 0 --up=-y"),
        ("apartment", "apartment_living_room", "--eye -2.4 -3.4 0.4 --at 2 -3.6 -0.1 --up=+z"),
    ],
)
def test_the_command_matches_an_independent_renderer(focal, data, tmp_path, scene, picture, view):
    assert (
        focal(
            "render",
            data / "splats" / scene,
            *view.split(),
            "--size",
            640,
            480,
            "--fx",
            500,
            "-o",
            tmp_path / "a.png",
        )[0]
        == 0
    )
    assert psnr(read_image(tmp_path / "a.png"), read_image(data / f"renders/{picture}.png")) > 35


@needs_gpu
def test_cuda_matches_the_cpu(room):
    parts = [
        *room.parts,
        Placed(
            random_gaussians(0, degree=3, size=0.02),
            pose(0.3 * np.eye(3)[[1, 2, 0]], (0, 1, 1)),
            40,
        ),
    ]
    T, camera = look_at((-2, 0, 1.2), (0, 0.3, 0.7))[None], Pinhole.centred(320, 240, 260)
    cpu, cuda = (
        make_renderer(parts, device).render(T, camera, geometry=True) for device in ("cpu", "cuda")
    )
    assert psnr(cpu.rgb, cuda.rgb) > 40 and np.mean(cpu.instance == cuda.instance) > 0.995
    assert np.nanquantile(abs(cpu.depth_m - cuda.depth_m), 0.99) < 0.001
