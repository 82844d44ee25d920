"""The transforms, and the way back through them. No model is involved."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from focal_ros.canonical.light import Colour, Contrast, Night
from focal_ros.canonical.repaired import Repaired
from focal_ros.canonical.warps import Crop, Rotation
from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole

NOISE = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
angles = st.sampled_from([0, 45, 90, 135, 180, 270]) | st.floats(0, 360)
crops = st.tuples(st.floats(-0.3, 0.3), st.floats(-0.3, 0.3), st.floats(0, 0.6))


def repaired(rgb, angle, crop=(0, 0, 0)):
    steps = [(Rotation(), np.array([angle], float)), (Crop(), np.array(crop, float))]
    return Repaired(rgb, steps, 0.0, 0)


@pytest.mark.parametrize("family", [Rotation(), Crop(), Colour(), Contrast(), Night()])
def test_zeros_change_nothing(family):
    np.testing.assert_array_equal(family.apply(NOISE, family.identity), NOISE)


@pytest.mark.parametrize("quarters", range(4))
def test_quarter_turns_are_exact_and_counter_clockwise(quarters):
    turned = repaired(NOISE, 90 * quarters)
    np.testing.assert_array_equal(turned.image, np.rot90(NOISE, quarters))
    np.testing.assert_array_equal(turned.mask_to_original(turned.image), NOISE)


@given(angles, crops)
def test_boxes_and_masks_map_back_to_where_the_thing_is(angle, crop):
    rgb = np.zeros_like(NOISE)
    rgb[38:50, 62:70] = 255
    result = repaired(rgb, angle, crop)
    mask = result.image[..., 0] > 127
    back = result.mask_to_original(mask)
    assert back.dtype == bool and (back & (rgb[..., 0] > 0)).sum() > 0.8 * max(back.sum(), 96)
    rows, columns = np.nonzero(mask)
    box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    ((left, top, right, bottom),) = result.boxes_to_original(np.array([box]))
    assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx((66, 44), abs=1)
    assert right - left >= 7 and bottom - top >= 11


@given(angles, crops)
def test_the_new_camera_sees_each_point_at_its_repaired_pixel(angle, crop):
    result, camera = repaired(NOISE, angle, crop), Pinhole(120, 90, 100, 100, 57, 48)
    new, R_new_original = result.camera(camera)
    point = np.array([0.2, -0.1, 1.0])
    pixel = new.matrix @ R_new_original @ point
    np.testing.assert_allclose(result.to_original @ pixel, camera.matrix @ point, atol=1e-6)
    assert (new.height, new.width) == result.image.shape[:2]


def test_a_mask_of_the_wrong_size_is_refused():
    with pytest.raises(DataError, match="the repaired image is"):
        repaired(NOISE, 90).mask_to_original(np.zeros((90, 120)))


@given(st.floats(-0.6, 0.6), st.floats(-0.6, 0.6))
def test_white_patch_undoes_a_tint_of_a_grey_scene(u, v):
    tinted = Colour().apply(NOISE, np.array([u, v]))
    np.testing.assert_allclose(Colour().seeds(tinted)[0], (-u, -v), atol=0.04)
