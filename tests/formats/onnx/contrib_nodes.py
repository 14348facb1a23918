"""Valid nodes of ONNX Runtime's transformer operators, with random settings.

model, feeds = drawn("GroupQueryAttention", np.random.default_rng(0))
"""

import ml_dtypes
import numpy as np

from tests.support.onnx_models import const, one_node


class Draw:
    def __init__(self, generator):
        self.generator = generator

    def one_of(self, *choices):
        return choices[self.generator.integers(len(choices))]

    def maybe(self, value):
        return self.one_of(value, None)

    def size(self, low=1, high=4):
        return int(self.generator.integers(low, high + 1))

    def reals(self, *shape):
        return self.generator.uniform(-1, 1, shape).astype(np.float32)

    def scales(self, *shape):
        return self.generator.uniform(0.002, 0.01, shape).astype(np.float32)

    def integers(self, low, high, *shape, dtype=np.int32):
        return np.asarray(self.generator.integers(low, high + 1, shape)).astype(dtype)

    def stored(self, *shape, dtype=np.uint8):
        """Within 7 bits, since some processors saturate the sums of larger products."""
        return self.integers(*((-60, 60) if dtype is np.int8 else (0, 120)), *shape, dtype=dtype)


def _mask(draw, batch, length, keys, with_starts=False):
    """The first key stays visible: a row with none is decided by float32's rounding at -10000."""
    flags = draw.integers(0, 1, batch, length, keys)
    flags[..., 0] = 1
    ends = draw.integers(1, keys, batch)
    if with_starts and draw.size() == 1:
        return draw.integers(0, 1, draw.one_of(1, batch), 1)
    if with_starts and draw.maybe(True):
        return np.concatenate([np.full_like(ends, keys), ends - 1])
    return draw.one_of(None, flags, flags[:, 0], ends, np.resize(ends, 3 * batch + 2))


def _masking(draw, heads):
    return {
        "num_heads": heads,
        "scale": draw.maybe(0.7),
        "unidirectional": draw.one_of(None, 0, 1),
        "mask_filter_value": draw.maybe(-3.0),
    }


def _attention_bias(draw, batch, heads, length, keys):
    return draw.maybe(draw.reals(draw.one_of(1, batch), draw.one_of(1, heads), length, keys))


def attention(draw):
    batch, length, heads, size, width = (draw.size() for _ in range(5))
    past, attributes = draw.maybe(draw.size(0)), _masking(draw, heads)
    widths = [heads * size] * 3
    if past is None and draw.maybe(True):
        widths[2] = heads * draw.size()
        attributes["qkv_hidden_sizes"] = widths
    keys = length + (past or 0)
    operands = [
        draw.reals(batch, length, width),
        const(draw.reals(width, sum(widths))),
        const(draw.reals(sum(widths))),
        _mask(draw, batch, length, keys, with_starts=not attributes["unidirectional"]),
        None if past is None else draw.reals(2, batch, heads, past, size),
        _attention_bias(draw, batch, heads, length, keys) if past is None else None,
    ]
    return operands, {**attributes, "outputs": 1 if past is None else 2}


def quantized_attention(draw):
    batch, length, heads, size, width = (draw.size() for _ in range(5))
    past, dtype, columns = draw.maybe(draw.size()), draw.one_of(np.uint8, np.int8), 3 * heads * size
    encoding = draw.one_of((), (columns,))
    operands = [
        draw.stored(batch, length, width),
        *map(const, (draw.stored(width, columns, dtype=dtype), draw.reals(columns))),
        draw.scales(),
        const(draw.scales(*encoding)),
        _mask(draw, batch, length, length + (past or 0)),
        draw.maybe(draw.stored()),
        draw.maybe(const(draw.stored(*encoding, dtype=dtype))),
        None if past is None else draw.reals(2, batch, heads, past, size),
    ]
    return operands, {**_masking(draw, heads), "outputs": 1 if past is None else 2}


def multi_head_attention(draw):
    batch, length, new, heads, size, value_size = (draw.size() for _ in range(6))
    past, is_split = draw.maybe(draw.size(0)), draw.one_of(False, False, True)
    if is_split or past is not None:
        value_size = size
    key, value = (
        draw.reals(batch, heads, new, n) if is_split else draw.reals(batch, new, heads * n)
        for n in (size, value_size)
    )
    keys = new + (past or 0)
    operands = [
        *(draw.reals(batch, length, heads * size), key, value),
        draw.maybe(const(draw.reals(heads * (2 * size + value_size)))),
        _mask(draw, batch, length, keys),
        _attention_bias(draw, batch, heads, length, keys),
        *(draw.reals(batch, heads, past, size) for _ in range(2) if past is not None),
    ]
    outputs = draw.one_of(1, 3) if past is None else 3
    return operands, {**_masking(draw, heads), "outputs": outputs}


def group_query_attention(draw):
    length, past, shared, size = (
        draw.size(),
        draw.one_of(0, 3),
        draw.size(1, 2),
        16 * draw.size(1, 2),
    )
    batch, heads = 1 if past and length > 1 else draw.size(), shared * draw.size(1, 3)
    keys, room = past + length, draw.one_of(past, past + length + 2)
    inputs = [draw.reals(batch, length, n * size) for n in (heads, shared, shared)]
    if draw.maybe(True):
        inputs = [np.concatenate(inputs, 2), None, None]
    caches = [draw.reals(batch, shared, room, size) for _ in range(2)]
    last = draw.integers(length - 1 if past else 0, keys - 1, batch)
    # With a window, ONNX Runtime's own kernels disagree on the rows of padding.
    window = draw.size() if min(last) >= length - 1 else None
    turns, is_causal = draw.maybe(1), draw.one_of(True, True, False)
    angles = 3 * draw.reals(12, draw.one_of(8, size // 2))
    operands = [
        *inputs,
        *(caches if room or draw.maybe(True) else [None, None]),
        *(last, np.array(keys, np.int32)),
        *(turns and const(function(angles)) for function in (np.cos, np.sin)),
        turns and draw.maybe(draw.integers(0, 7, batch, length, dtype=np.int64)),
        _attention_bias(draw, batch, heads, length, keys),
        draw.maybe(const(draw.reals(heads))),
    ]
    return operands, {
        "num_heads": heads,
        "kv_num_heads": shared,
        "scale": draw.one_of(None, 0.0, 0.7),
        "softcap": draw.one_of(None, 0.0, 0.5),
        "causal": None if is_causal else 0,
        "local_window_size": draw.one_of(None, -1, window) if is_causal else None,
        "do_rotary": turns,
        "rotary_interleaved": draw.maybe(1),
        "smooth_softmax": draw.maybe(1),
        "outputs": 3,
    }


def rotary_embedding(draw):
    batch, length, heads, size = draw.size(), draw.size(), draw.size(), 2 * draw.size()
    turned = draw.maybe(2 * draw.size(1, size // 2))
    shape = draw.one_of((batch, length, heads * size), (batch, heads, length, size))
    positions = draw.integers(0, 5, *draw.one_of((1,), (batch, length)), dtype=np.int64)
    angles = 3 * draw.reals(10, (turned or size) // 2)
    return [draw.reals(*shape), positions, const(np.cos(angles)), const(np.sin(angles))], {
        "interleaved": draw.maybe(1),
        "num_heads": heads if turned else draw.one_of(None, 0, heads),
        "rotary_embedding_dim": turned,
    }


def _embedding_inputs(draw, values):
    """The eight that both forms have. `values` draws a table of a shape."""
    shape, width, has_segments = (draw.size(), draw.size()), draw.size(4, 8), draw.maybe(True)
    return [
        draw.integers(0, 6, *shape),
        has_segments and draw.integers(0, 1, *shape),
        *(const(values(rows, width)) for rows in (7, 5)),
        has_segments and const(values(2, width)),
        *(const(values(width)) for _ in range(2)),
        draw.maybe(draw.integers(0, 1, *shape)),
    ]


def embed_layer_normalization(draw):
    operands = _embedding_inputs(draw, draw.reals)
    batch, length = operands[0].shape
    positions = draw.maybe(draw.integers(0, 4, draw.one_of(1, batch), length))
    operands[1] = draw.maybe(operands[1])
    return [*operands, positions], {"epsilon": draw.maybe(0.1), "outputs": draw.size(2, 3)}


def quantized_embedding(draw):
    dtype = draw.one_of(np.uint8, np.int8)
    operands = _embedding_inputs(draw, lambda *shape: draw.stored(*shape, dtype=dtype))
    scales = [table and const(draw.scales()) for table in operands[2:7]]
    zero_points = [table and const(draw.stored(dtype=dtype)) for table in operands[2:7]]
    return [*operands, *scales, *zero_points], {"epsilon": draw.maybe(0.1), "outputs": 2}


def skip_normalization(draw, vectors=3):
    batch, length, width = draw.size(), draw.size(), draw.size(4, 8)
    skip = draw.reals(*draw.one_of((batch,), (1,), ()), length, width)
    scale, *biases = (const(draw.reals(width)) for _ in range(vectors))
    operands = [draw.reals(batch, length, width), skip, scale, *map(draw.maybe, biases)]
    return operands, {"epsilon": draw.maybe(0.1)}


def _bytes(draw, *shape):
    return const(draw.integers(0, 255, *shape, dtype=np.uint8))


def matmul_n_bits(draw):
    rows, columns, block, bits = (
        draw.size(),
        draw.size(1, 70),
        draw.one_of(16, 32),
        2 ** draw.size(1, 3),
    )
    blocks, is_flat = -(-columns // block), draw.maybe(True)
    packed = -(-blocks * bits // 8)
    zero_points = draw.maybe(_bytes(draw, *([rows * packed] if is_flat else [rows, packed])))
    groups = None
    if bits == 4:
        zero_points = draw.one_of(zero_points, zero_points, const(8 + draw.reals(rows, blocks)))
        if columns % block == 0:
            groups = draw.maybe(const(draw.integers(0, blocks - 1, columns)))
    operands = [
        draw.reals(*[draw.size() for _ in range(draw.size(0, 2))], columns),
        _bytes(draw, rows, blocks, block * bits // 8),
        const(draw.scales(*([rows * blocks] if is_flat else [rows, blocks]))),
        *(zero_points, groups, draw.maybe(const(draw.reals(rows)))),
    ]
    attributes = {"N": rows, "K": columns, "block_size": block}
    attributes["bits"] = draw.maybe(4) if bits == 4 else bits
    return operands, {**attributes, "accuracy_level": draw.one_of(None, 1, 4)}


def matmul_bnb4(draw):
    rows, columns, block = draw.size(), draw.size(1, 40), draw.one_of(16, 32)
    operands = [
        draw.reals(*[draw.size() for _ in range(draw.size(0, 2))], columns),
        _bytes(draw, -(-rows * columns // 2)),
        const(draw.reals(-(-rows * columns // block))),
    ]
    return operands, {"N": rows, "K": columns, "block_size": block, "quant_type": draw.size(0, 1)}


def gather_block_quantized(draw):
    dtype = draw.one_of(np.uint8, ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn)
    shape = [draw.one_of(2, 20, 36) for _ in range(draw.size(2, 3))]
    picked, cut, bits = draw.size(-1, 1), draw.size(-1, 1), None
    if dtype is np.uint8:
        picked, cut, bits = 0, -1, 2 ** draw.size(1, 3)
    per_byte = 8 // (bits or 8)
    blocks = [*shape[:-1], shape[-1] * per_byte]
    blocks[cut] = -(-blocks[cut] // 16)
    low, high = {np.uint8: (0, 255), ml_dtypes.uint4: (0, 15)}.get(dtype, (-8, 7))
    zero_points = draw.integers(low, high, *blocks[:-1], -(-blocks[-1] // per_byte), dtype=dtype)
    count = shape[picked]
    operands = [
        const(draw.integers(low, high, *shape, dtype=dtype)),
        draw.integers(-count - 1, count, *[3] * draw.size(0, 2), dtype=np.int64),
        const(draw.scales(*blocks)),
        None if dtype is ml_dtypes.float8_e4m3fn else draw.maybe(const(zero_points)),
    ]
    return operands, {"gather_axis": picked, "quantize_axis": cut, "block_size": 16, "bits": bits}


def dynamic_lstm(draw):
    steps, batch, features, units = (draw.size(2, 5) for _ in range(4))
    direction, dtype = (
        draw.one_of("forward", "reverse", "bidirectional"),
        draw.one_of(np.uint8, np.int8),
    )
    ways = 2 if direction == "bidirectional" else 1
    shape = draw.one_of((ways,), (ways, 4 * units))
    zero_point = const(np.full(shape, 0 if dtype is np.int8 else 60, dtype))
    operands = [
        draw.reals(steps, batch, features),
        *(const(draw.stored(ways, rows, 4 * units, dtype=dtype)) for rows in (features, units)),
        draw.maybe(const(draw.reals(ways, 8 * units))),
        draw.maybe(draw.integers(1, steps, batch)),
        *(draw.maybe(draw.reals(ways, batch, units)) for _ in range(2)),
        draw.maybe(const(draw.reals(ways, 3 * units))),
        *(const(draw.scales(*shape)), zero_point, const(draw.scales(*shape)), zero_point),
    ]
    return operands, {"hidden_size": units, "direction": direction, "outputs": 3}


DRAWS = {
    "Attention": attention,
    "QAttention": quantized_attention,
    "MultiHeadAttention": multi_head_attention,
    "GroupQueryAttention": group_query_attention,
    "RotaryEmbedding": rotary_embedding,
    "EmbedLayerNormalization": embed_layer_normalization,
    "QEmbedLayerNormalization": quantized_embedding,
    "SkipLayerNormalization": skip_normalization,
    "SkipSimplifiedLayerNormalization": lambda draw: skip_normalization(draw, vectors=2),
    "MatMulNBits": matmul_n_bits,
    "MatMulBnb4": matmul_bnb4,
    "GatherBlockQuantized": gather_block_quantized,
    "DynamicQuantizeLSTM": dynamic_lstm,
}


def contrib_node(name, *operands, **attributes):
    """As `one_node`, in the domain com.microsoft. An attribute of None is left out."""
    return one_node(name, *operands, domain="com.microsoft", **attributes)


def drawn(name, generator):
    """A model of one node, and the data for its inputs."""
    operands, attributes = DRAWS[name](Draw(generator))
    return contrib_node(name, *operands, **attributes)
