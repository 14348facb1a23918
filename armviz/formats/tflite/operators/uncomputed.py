"""The builtins that armviz cannot compute. Their StandIns are still checked."""

from functools import partial

import numpy as np

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.shapes import compatible
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.operators import kernel
from armviz.layers.standin import StandIn


def _segment_ids(site: Site) -> None:
    x, ids, *counts = site.inputs
    if not compatible(ids.shape, x.shape[: ids.rank]):
        text = f"segment_ids must have the first sizes of the input, but {ids} and {x}"
        raise Fault(Code.SHAPE_MISMATCH, text, clashes=[ids.at(), x.at()])
    if (given := ids.value) is None or not given.size:
        return
    if not counts and (given[0] != 0 or not np.isin(np.diff(given), (0, 1)).all()):
        text = f"segment_ids must start at 0 and rise by at most 1, but those of {ids.name} do not"
        raise Fault(Code.FIELD_VALUE, text, clashes=[ids.at()])
    if counts and (count := counts[0].value) is not None and given.max() >= count.item():
        text = f"segment_ids must be below num_segments, {count.item()}, but one is {given.max()}"
        raise Fault(Code.OUT_OF_BOUNDS, text, clashes=[ids.at(), counts[0].at()])


def _not_negative(x: Operand) -> None:
    if x.value is not None and (x.value < 0).any():
        text = f"sizes and positions cannot be negative, but {x.name} holds {x.value.min()}"
        raise Fault(Code.FIELD_VALUE, text, clashes=[x.at()])


def _sizes_last(site: Site) -> None:
    _not_negative(site.inputs[-1])


def _diagonal(site: Site) -> None:
    if (x := site.input()).rank < 2:
        raise Fault(Code.RANK, f"a diagonal needs at least 2 axes, but {x}", clashes=[x.at()])


def _sparse_entries(site: Site) -> None:
    indices, sizes, values, _ = site.inputs
    count, depth = (*indices.shape, 1, 1)[:2]
    if indices.rank > 2 or not compatible(sizes.shape, (depth,)):
        text = f"each index needs one entry for each axis of the output, but {indices} and {sizes}"
        raise Fault(Code.SHAPE_MISMATCH, text, clashes=[indices.at(), sizes.at()])
    if values.rank and not compatible(values.shape, (count,)):
        text = f"there must be one value, or one for each index, but {values} and {indices}"
        raise Fault(Code.SHAPE_MISMATCH, text, clashes=[values.at(), indices.at()])
    _not_negative(indices)
    _not_negative(sizes)
    if (
        indices.value is not None
        and sizes.value is not None
        and (indices.value >= sizes.value).any()
    ):
        text = f"indices must lie within {sizes.value.tolist()}, but those of {indices.name} do not"
        raise Fault(Code.OUT_OF_BOUNDS, text, clashes=[indices.at(), sizes.at()])


_NUMBERS = "f32 i8 u8 i16 i32 i64"
_stand_in = partial(kernel, layer=None)
_stand_in(
    "BUCKETIZE",
    types="f32 f64 i32 i64",
    outputs="output:i32",
    file_checks=[file_checks.sorted_boundaries],
)
_stand_in("MATRIX_DIAG", types=_NUMBERS, checks=[checks.has_axes])
_stand_in("MATRIX_SET_DIAG", types=_NUMBERS, inputs="input diagonal", checks=[_diagonal])
_stand_in(
    "SPARSE_TO_DENSE",
    types="f32 i8 u8 i32 i64",
    inputs="indices:i32|i64 output_shape:i32|i64/1 values default_value/single",
    checks=[_sparse_entries],
)
_stand_in(
    "UNIQUE",
    types=_NUMBERS,
    inputs="input/1",
    outputs="output indices:i32|i64",
    file_checks=[file_checks.has_options, file_checks.names_type("idx_out_type", 1)],
)

_random = partial(_stand_in, types="f32", outputs="output:f32", checks=[_sizes_last])
_random("MULTINOMIAL", inputs="logits/2 num_samples:i32/0", outputs="output:i32|i64")
_random("RANDOM_STANDARD_NORMAL", inputs="shape:i32/1")
_random("RANDOM_UNIFORM", inputs="shape:i32/1")

_segments = partial(_stand_in, types="f32 i32", checks=[_segment_ids])
_segments("SEGMENT_SUM", inputs="input segment_ids:i32/1")
_UNSORTED = "input segment_ids:i32 num_segments:i32/single"
_segments("UNSORTED_SEGMENT_MAX", inputs=_UNSORTED)
_segments("UNSORTED_SEGMENT_MIN", inputs=_UNSORTED)
_segments("UNSORTED_SEGMENT_PROD", inputs=_UNSORTED)
_segments("UNSORTED_SEGMENT_SUM", inputs=_UNSORTED)


@export(StandIn)
def write_stand_in(op: LayerWriter) -> None:
    op.subgraph.copy_stand_in(op)
