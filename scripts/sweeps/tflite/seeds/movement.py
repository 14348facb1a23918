"""Seeds for operators that move elements, or that change, measure or fill a shape."""

import numpy as np

from scripts.sweeps.tflite.seeds.drawing import QUANTIZED, Draw, integers, moved, seed
from scripts.sweeps.tflite.specimen import Specimen
from tests.support.tflite_models import options

USUAL = f"float32 float32 {QUANTIZED} int32"


def _index_type(d: Draw) -> str:
    return d.pick("int32", "int32", "int64")


@seed("PAD PADV2", f"{USUAL} int64")
def pad(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    amounts = integers(d.rng.integers(0, 3, (x.array.ndim, 2)), _index_type(d))
    value = [d.alike(x, (), "constant")] if d.operator == "PADV2" else []
    return moved(x, amounts, *value)


@seed("MIRROR_PAD", USUAL)
def mirror_pad(d: Draw) -> Specimen:
    x = d.tensor(d.shape(low=2))
    amounts = integers([d.rng.integers(0, size, 2) for size in x.array.shape], _index_type(d))
    return moved(x, amounts, options=options("MirrorPad", mode=d.pick("REFLECT", "SYMMETRIC")))


@seed("CONCATENATION", f"{USUAL} int64 bool")
def concatenation(d: Draw) -> Specimen:
    shape = d.shape()
    x, axis, others = d.tensor(shape), d.axis(len(shape)), []
    for _ in range(d.whole(1, 3)):
        shape[axis] = d.whole(1, 3)
        others.append(d.tensor(shape) if d.kind == "quint8" else d.alike(x, shape))
    return moved(x, *others, options=options("Concatenation", axis=axis))


@seed("PACK", f"{USUAL} int64")
def pack(d: Draw) -> Specimen:
    x, count = d.tensor(d.shape(0, 3)), d.whole(1, 3)
    settings = options("Pack", values_count=count, axis=d.axis(x.array.ndim + 1))
    return moved(x, *(d.alike(x, x.array.shape) for _ in range(count - 1)), options=settings)


@seed("UNPACK", f"{USUAL} bool")
def unpack(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    axis = d.axis(x.array.ndim)
    parts = [x.as_output() for _ in range(x.array.shape[axis])]
    return Specimen([x], parts, options("Unpack", num=len(parts), axis=axis))


@seed("SPLIT SPLIT_V", USUAL)
def split(d: Draw) -> Specimen:
    shape, count, is_even = d.shape(), d.whole(1, 3), d.operator == "SPLIT"
    axis = d.axis(len(shape))
    sizes = [shape[axis] if is_even else d.whole(1, 3) for _ in range(count)]
    shape[axis] = sum(sizes)
    x = d.tensor(shape)
    parts = [x.as_output() for _ in sizes]
    if is_even:
        return Specimen([integers(axis), x], parts, options("Split", num_splits=count))
    sizes[0] = d.pick(sizes[0], -1)
    inputs = [x, integers(sizes, _index_type(d)), integers(axis)]
    return Specimen(inputs, parts, options("SplitV", num_splits=count))


@seed("TRANSPOSE", f"{USUAL} int64 bool")
def transpose(d: Draw) -> Specimen:
    x = d.tensor(d.shape(1, 5))
    return moved(x, integers(d.rng.permutation(x.array.ndim)))


@seed("REVERSE_V2", f"{USUAL} bool")
def reverse(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    return moved(x, integers([d.axis(x.array.ndim)]))


@seed("REVERSE_SEQUENCE", "float32 quint8 int32 int64")
def reverse_sequence(d: Draw) -> Specimen:
    x = d.tensor(d.shape(2))
    time, batch = d.rng.permutation(x.array.ndim)[:2].tolist()
    lengths = d.rng.integers(0, x.array.shape[time] + 1, x.array.shape[batch])
    settings = options("ReverseSequence", seq_dim=time, batch_dim=batch)
    return moved(x, integers(lengths, _index_type(d)), options=settings)


@seed("SLICE", f"{USUAL} int64 bool")
def slice_(d: Draw) -> Specimen:
    x, dtype = d.tensor(d.shape(1, 5)), _index_type(d)
    begin = [d.whole(0, size - 1) for size in x.array.shape]
    sizes = [d.pick(-1, d.whole(1, n - at)) for n, at in zip(x.array.shape, begin, strict=True)]
    return moved(x, integers(begin, dtype), integers(sizes, dtype))


@seed("STRIDED_SLICE", f"{USUAL} int64 bool")
def strided_slice(d: Draw) -> Specimen:
    x, bounds, shrink = d.tensor(d.shape(low=2)), [], 0
    for axis, size in enumerate(x.array.shape):
        low = d.whole(0, size - 2)
        high = d.whole(low + 1, size - 1)
        bounds.append(d.pick((low, high, 1), (low - size, size, 2), (high, low, -1)))
        if d.flag(0.15):
            bounds[-1], shrink = (low, low + 1, 1), shrink | 1 << axis
    begin, end = (d.whole(0, 2**x.array.ndim - 1) & ~shrink for _ in "be")
    settings = options("StridedSlice", begin_mask=begin, end_mask=end, shrink_axis_mask=shrink)
    return moved(x, *map(integers, zip(*bounds, strict=True)), options=settings)


@seed("GATHER", f"{USUAL} int64 bool")
def gather(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    axis = d.axis(x.array.ndim)
    batch = d.pick(0, 0, d.whole(0, axis % x.array.ndim))
    indices = d.rng.integers(0, x.array.shape[axis], [*x.array.shape[:batch], *d.shape(0, 2)])
    settings = options("Gather", axis=axis, batch_dims=batch)
    return moved(x, integers(indices, _index_type(d)), options=settings)


def _coordinates(d: Draw, shape: list[int], count: int) -> np.ndarray:
    return d.rng.integers(0, shape[: (depth := d.whole(1, len(shape)))], (count, depth))


@seed("GATHER_ND", f"{USUAL} int64 bool")
def gather_nd(d: Draw) -> Specimen:
    shape = d.shape()
    return moved(d.tensor(shape), integers(_coordinates(d, shape, d.whole(1, 3)), _index_type(d)))


@seed("SCATTER_ND", "float32 int32 int64 qint8 quint8")
def scatter_nd(d: Draw) -> Specimen:
    shape = d.shape()
    indices = _coordinates(d, shape, d.whole(1, 3))
    updates = d.tensor([len(indices), *shape[indices.shape[1] :]])
    return Specimen([integers(indices), updates, integers(shape)], [updates.as_output()])


@seed("EMBEDDING_LOOKUP", "float32 qint8")
def embedding_lookup(d: Draw) -> Specimen:
    table = d.tensor(d.shape(2, 3), "constant")
    table.zero_points = [0] * len(table.scales)
    rows = integers(d.rng.integers(0, len(table.array), d.whole(1, 4)))
    is_hybrid = d.kind == "qint8" and d.flag()
    return Specimen([rows, table], [d.output("float32") if is_hybrid else table.as_output()])


@seed("DYNAMIC_UPDATE_SLICE", "float32 qint8 int32 int64 bool")
def dynamic_update_slice(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    update = d.alike(x, [d.whole(1, size) for size in x.array.shape])
    return moved(x, update, integers(d.rng.integers(0, 3, x.array.ndim), _index_type(d)))


@seed("TILE", "float32 qint8 quint8 int32 int64 bool")
def tile(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    return moved(x, integers(d.rng.integers(1, 3, x.array.ndim), _index_type(d)))


@seed("BROADCAST_TO", f"{USUAL} bool")
def broadcast_to(d: Draw) -> Specimen:
    shape = d.shape()
    specimen = moved(d.tensor(d.broadcastable(shape)), integers(shape, _index_type(d)))
    specimen.version = 2
    return specimen


@seed("BROADCAST_ARGS", "int32 int64")
def broadcast_args(d: Draw) -> Specimen:
    shape = d.shape()
    first, second = (d.tensor(()).like(each, "constant") for each in (shape, shape[-1:]))
    return moved(first, second)


@seed("SPACE_TO_DEPTH DEPTH_TO_SPACE", "float32 qint8 quint8 int32 int64")
def depth_blocks(d: Draw) -> Specimen:
    block = d.whole(1, 3)
    factors = [1, block, block, 1] if d.operator == "SPACE_TO_DEPTH" else [1, 1, 1, block**2]
    settings = options(d.operator.title().replace("_", ""), block_size=block)
    return moved(d.tensor(np.multiply(d.shape(4, 4), factors)), options=settings)


@seed("SPACE_TO_BATCH_ND", USUAL)
def space_to_batch(d: Draw) -> Specimen:
    shape = d.shape(3, 4)
    blocks = [d.whole(1, 3) for _ in shape[2:]]
    amounts = [
        (before := d.whole(0, 1), -(size + before) % block)
        for size, block in zip(shape[1:], blocks, strict=False)
    ]
    return moved(d.tensor(shape), integers(blocks), integers(amounts))


@seed("BATCH_TO_SPACE_ND", USUAL)
def batch_to_space(d: Draw) -> Specimen:
    shape = d.shape(3, 4, low=2)
    blocks = [d.whole(1, 2) for _ in shape[2:]]
    shape[0] = int(np.prod(blocks)) * d.whole(1, 2)
    crops = [d.pick((0, 0), (0, 1), (1, 0)) for _ in blocks]
    return moved(d.tensor(shape), integers(blocks), integers(crops))


@seed("RESHAPE", f"{USUAL} int64 bool")
def reshape(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    target = d.pick([-1], [1, x.array.size], [-1, x.array.shape[0]], list(x.array.shape[::-1]))
    if d.flag(0.2):
        return moved(x, options=options("Reshape", new_shape=target))
    return moved(x, integers(target))


@seed("SQUEEZE", f"{USUAL} bool")
def squeeze(d: Draw) -> Specimen:
    shape = d.shape(1, 3)
    axis = d.whole(0, len(shape))
    shape.insert(axis, 1)
    axes = d.pick([], [axis], [axis - len(shape)])
    return moved(d.tensor(shape), options=options("Squeeze", squeeze_dims=axes))


@seed("EXPAND_DIMS", f"{USUAL} bool")
def expand_dims(d: Draw) -> Specimen:
    x = d.tensor(d.shape(0, 3))
    return moved(x, integers(d.axis(x.array.ndim + 1), _index_type(d)))


@seed("SHAPE", USUAL)
def shape_of(d: Draw) -> Specimen:
    to = _index_type(d)
    return Specimen([d.tensor(d.shape())], [d.output(to)], options("Shape", out_type=to.upper()))


@seed("RANK", USUAL)
@seed("WHERE", "bool float32 int32")
def measure(d: Draw) -> Specimen:
    return Specimen([d.tensor(d.shape())], [d.output("int32" if d.operator == "RANK" else "int64")])


@seed("ZEROS_LIKE", "float32 int32 int64")
def zeros_like(d: Draw) -> Specimen:
    return moved(d.tensor(d.shape()))


@seed("FILL", "float32 qint8 qint16 int32 int64 bool")
def fill(d: Draw) -> Specimen:
    value = d.operand(())
    return Specimen([integers(d.shape(), _index_type(d)), value], [value.as_output()])


@seed("RANGE", "float32 int32 int64")
def range_(d: Draw) -> Specimen:
    start, step = d.whole(0, 3), d.pick(1, 2, -1)
    bounds = (start, start + step * d.whole(1, 4), step)
    return moved(*(d.tensor(()).like(bound, "constant") for bound in bounds))


@seed("ONE_HOT", "float32 qint8 quint8 int32 int64 bool")
def one_hot(d: Draw) -> Specimen:
    on, indices = d.tensor((), "constant"), d.tensor(d.shape(1, 3), kind=_index_type(d))
    inputs = [indices, integers(d.whole(1, 5)), on, d.alike(on, (), "constant")]
    settings = options("OneHot", axis=d.whole(-1, indices.array.ndim))
    return Specimen(inputs, [on.as_output()], settings)
