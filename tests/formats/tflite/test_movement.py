"""TFLite's moving and measuring operators, against LiteRT."""

import numpy as np
import pytest

from tests.support.tflite_models import (
    assert_matches_litert,
    const,
    options,
    quantized,
)

i32, f32 = np.int32, np.float32


def ramp(*shape, dtype=f32):
    return (np.arange(np.prod(shape, dtype=int)) - 5).astype(dtype).reshape(shape)


def stored(*shape):
    return quantized(ramp(*shape, dtype=np.int8), 0.5, -20)


def case(name, *operands, **described):
    """An operand given as a list is int32, and is tried both as a constant and as an input."""
    return pytest.param(name, operands, described, id=name)


def strided(x, begin, end, stride, **masks):
    return case("STRIDED_SLICE", x, begin, end, stride, options=options("StridedSlice", **masks))


X, PADS = ramp(2, 3, 4), [[0, 1], [2, 0], [1, 2]]
CASES = [
    case("RESHAPE", X, [4, -1]),
    case("RESHAPE", X, options=options("Reshape", new_shape=[-1, 2])),
    case("RESHAPE", ramp(1), options=options("Reshape", new_shape=[0])),
    case("SQUEEZE", ramp(1, 3, 1), options=options("Squeeze")),
    case("SQUEEZE", ramp(1, 3, 1), options=options("Squeeze", squeeze_dims=[-1])),
    case("EXPAND_DIMS", X, [-1]),
    case("SHAPE", X, outputs=np.int64, options=options("Shape", out_type="INT64")),
    case("RANK", X, outputs=i32),
    case("BROADCAST_ARGS", [3, 1], [2, 1, 4]),
    case("FILL", [2, 3], const(f32(0.1)), outputs=f32),
    case("FILL", [2, 3], np.array(2**60 + 1), outputs=np.int64),
    case("FILL", [2], const(np.True_), outputs=bool),
    case("FILL", [2], const(stored()), outputs=stored().info.with_shape(None)),
    case("ZEROS_LIKE", X),
    case("RANGE", i32(11), i32(2), i32(-4)),
    case("RANGE", const(f32(0)), const(f32(0.3)), const(f32(0.1))),
    case("ONE_HOT", [2, -1, 5], i32(3), f32(2), f32(-1), outputs=f32, options=options("OneHot")),
    case("WHERE", X % 3 == 0, outputs=np.int64),
    case("PAD", stored(2, 3, 4), PADS),
    case("PADV2", X, PADS, f32([1.5])),
    case("PADV2", stored(2, 3, 4), PADS, const(stored(1))),
    case("MIRROR_PAD", X, PADS, options=options("MirrorPad", mode="REFLECT")),
    case("MIRROR_PAD", X, PADS, options=options("MirrorPad", mode="SYMMETRIC")),
    case("CONCATENATION", X, ramp(2, 1, 4), options=options("Concatenation", axis=-2)),
    case("PACK", X, -X, options=options("Pack", values_count=2, axis=-1)),
    case("UNPACK", X, outputs=3, options=options("Unpack", num=3, axis=-2)),
    case("UNPACK", ramp(2), outputs=2, options=options("Unpack", num=2)),
    case("SPLIT", [-1], X, outputs=[f32, f32], options=options("Split", num_splits=2)),
    case("SPLIT_V", X, [1, -1, 1], [2], outputs=3, options=options("SplitV", num_splits=3)),
    case("TRANSPOSE", X, [2, 0, 1]),
    case("REVERSE_V2", X, [1]),
    case("REVERSE_SEQUENCE", X, [4, 2], options=options("ReverseSequence", seq_dim=2)),
    case("SLICE", X, [1, 0, 1], [1, -1, 2]),
    case("SLICE", X, [1, 0, 1], const(i32([1, 2, 2]))),
    strided(X, [1, -1], [9, -9], [1, -2]),
    strided(X, [0, 0, -1], [0, 0, 0], [1, 1, 1], ellipsis_mask=1, new_axis_mask=2, end_mask=4),
    strided(X, [1, 2, -1], [0, 0, 0], [1, 1, 1], shrink_axis_mask=7),
    strided(X, [0, 1, 1], [1, 2, 2], [1, 1, 1], offset=True),
    case("GATHER", X, [[2, 0], [1, 1]], options=options("Gather", axis=1)),
    case("GATHER", X, [[2, 0], [1, 3]], options=options("Gather", axis=2, batch_dims=1)),
    case("GATHER_ND", X, [[1, 2], [0, 0]]),
    case("EMBEDDING_LOOKUP", [1, 0, 1], X, outputs=f32),
    case(
        "EMBEDDING_LOOKUP",
        [2, 0],
        const(quantized(ramp(3, 4, dtype=np.int8), [0.5, 1, 2], 0, 0)),
        outputs=f32,
    ),
    case("SCATTER_ND", [[1], [3], [1]], ramp(3, 2), [4, 2], outputs=f32),
    case("DYNAMIC_UPDATE_SLICE", X, -ramp(1, 2, 2), [1, -1, 3]),
    case("TILE", X, [2, 1, 3]),
    case("BROADCAST_TO", ramp(3, 1), [2, 3, 4], version=2),
    case("SPACE_TO_DEPTH", ramp(1, 4, 6, 2), options=options("SpaceToDepth", block_size=2)),
    case("DEPTH_TO_SPACE", ramp(1, 2, 3, 8), options=options("DepthToSpace", block_size=2)),
    case("SPACE_TO_BATCH_ND", stored(2, 3, 4, 2), [2, 3], [[1, 0], [0, 2]]),
    case("BATCH_TO_SPACE_ND", ramp(4, 3, 2), [2], [[1, 0]]),
]


@pytest.mark.parametrize("held", [const, np.asarray], ids=["constant", "fed"])
@pytest.mark.parametrize(("name", "operands", "described"), CASES)
def test_matches_litert(name, operands, described, held):
    given = [held(i32(each)) if isinstance(each, list) else each for each in operands]
    assert_matches_litert(name, *given, steps=0, **described)


def test_crops_may_leave_nothing():
    block, crops = const(i32([2])), const(i32([[4, 2]]))
    assert_matches_litert("BATCH_TO_SPACE_ND", ramp(4, 3, 2), block, crops)
