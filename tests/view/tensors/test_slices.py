"""Showing a tensor of any rank."""

import numpy as np
import pytest

from armviz.view.colours import Scale
from armviz.view.tensors.slices import Role, Slice, Zoom, default_roles


def view_of(shape, labels=None, zoom=None, **options):
    labels = labels or [str(axis) for axis in range(len(shape))]
    roles = default_roles(shape, labels, pictures=options.get("pictures", False))
    return Slice(shape, roles, [1] * len(shape), zoom or Zoom())


@pytest.mark.parametrize(
    "shape", [(), (5,), (2, 3), (2, 3, 4), (1, 4, 1, 1), (2, 1, 3, 2, 2, 2), (3, 700, 600), (9000,)]
)
@pytest.mark.parametrize("zoom", [Zoom(), Zoom(2, (0.9, 0.1))])
def test_each_cell_shows_the_element_that_it_says(shape, zoom):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    view = view_of(shape, zoom=zoom)
    cells = view.take(array)
    for cell in [(0, 0, 0), tuple(size - 1 for size in view.grid_shape)]:
        index = view.index_at(cell)
        assert cells[cell] == [array[index]]
        assert view.cell_of(index) == cell


def test_layouts_pick_the_plane_and_the_colours():
    roles = default_roles((1, 3, 9, 9), "NCHW", pictures=True)
    assert roles[1:] == [Role.RGB, Role.Rows, Role.Columns]
    assert default_roles((1, 9, 9, 32), "NHWC", pictures=False)[3] is Role.One


def test_a_lit_element_between_two_samples_still_lights_its_cell():
    mask = np.zeros((1000, 1000), bool)
    mask[5, 7] = True
    view = view_of(mask.shape)
    assert view.rows.step == 4
    assert np.argwhere(view.lit(mask)).tolist() == [[0, 1, 1]]


def test_colours_resist_an_outlier_and_mark_nan():
    values = np.linspace(-1, 1, 2000)
    values[:2] = 1e6, np.nan
    scale = Scale.of(values)
    assert scale.clipped
    assert scale.limit == pytest.approx(1, abs=0.02)
    assert scale.heat(values)[1].tolist() == [200, 0, 200, 255]


def test_an_axis_named_h_needs_no_w():
    view = view_of((2, 3), labels=["O", "H"])
    assert (view.row_axis, view.column_axis) == (0, 1)
