"""Rotary position encoding."""

import numpy as np

from armviz.core.inference.diagnostics import Code, Fault, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import WHOLE, Reading, Readings, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, INDICES, Array, DataType
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.attention import join_heads, rotated, split_heads
from armviz.layers._rules.agreement import Agreement, clashes_in, may_have
from armviz.layers._rules.indices import check_indices
from armviz.layers.matmul._base import head_size

__all__ = ["RotaryEmbedding"]

_DIM = "rotary_embedding_dim"


@register
class RotaryEmbedding(Layer):
    """Marks a query or key with its position, by turning pairs of each head's entries through
    angles that grow with it. The two tables have a row of cosines or sines for each position.
    `position_ids` is `[batch, length]`, or just the first position. The input is
    `[batch, heads, length, size]` or `[batch, length, heads × size]`, and its shape stays."""

    family = Family.Matrix
    slots = (Slot("input"), Slot("position_ids", data=False), Slot("cos_cache"), Slot("sin_cache"))
    accepts = FLOATS
    in_armnn = False

    interleaved: bool = param(False, "Neighbours turn together, not an entry of each half.")
    num_heads: int | None = param(None, "Left out, the tables' width tells.", low=1)
    rotary_embedding_dim: int | None = param(
        None, "How many of a head's entries turn. Left out, all do.", low=1
    )

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input("position_ids").require_type(INDICES)
        return super().output_type(site)

    def output_shape(self, site: Site) -> Sizes:
        if self.rotary_embedding_dim and not self.num_heads:
            text = f"{_DIM} needs num_heads, but that is left out"
            raise Fault(Code.FIELD_CONFLICT, text, field="num_heads", suggest=[{_DIM: None}])
        x, positions, cos, sin = site.inputs
        sizes = Agreement(site)
        sizes.match(cos, "positions", "pairs")
        sizes.match(sin, "positions", "pairs")
        if x.rank == 4:
            sizes.match(x, "batch", "heads", "length", "size")
            size = sizes["size"]
        else:
            sizes.match(x, "batch", "length", "width")
            heads = self.term("num_heads")
            size = head_size(site, sizes["width"], heads if heads.value else 2 * sizes["pairs"])
            size = size if heads.value else 2 * sizes["pairs"]
        self._check_pairs(site, sizes["pairs"], size)
        if not (may_have(positions, ()) or may_have(positions, (1,))):
            sizes.match(positions, "batch", "length")
        if sizes["positions"].is_below(sizes["length"]):
            text = f"cos_cache needs a row for each of {sizes['length']} positions, but {cos}"
            site.report(Code.OUT_OF_BOUNDS, text, clashes=[cos.at(0), *clashes_in(sizes["length"])])
        return x.sizes

    def _check_pairs(self, site: Site, pairs: Size, size: Size) -> None:
        turned, cos = (
            self.term(_DIM) if self.rotary_embedding_dim else size,
            site.input("cos_cache"),
        )
        if size.is_below(turned) or turned.is_below(2) or turned.is_indivisible_by(2):
            text = f"an even number of a head's {size} entries must turn, but {turned} would"
            site.report(Code.FIELD_VALUE, text, field=_DIM, clashes=clashes_in(size))
        elif pairs.differs_from(turned // 2):
            text = f"the tables must be {(turned // 2).working} wide, but {cos}"
            if pairs.differs_from(size // 2):
                site.report(Code.SHAPE_MISMATCH, text, clashes=[cos.at(1), *clashes_in(turned)])
            else:
                text += ". ONNX Runtime reads on as if they were, and so does armviz"
                site.report(Code.RUNTIME_DEPARTS, text, field=_DIM, severity=Severity.Warning)

    def compute(self, site: Site, x: Array, positions: Array, cos: Array, sin: Array) -> Array:
        rows, width = cos.shape
        heads = split_heads(x, self.num_heads or x.shape[-1] // (2 * width) or 1)
        if positions.ndim < 2:
            positions = positions.reshape(1, 1) + np.arange(heads.shape[2])
        check_indices(positions, [rows], 0, signed=False)
        pairs = (self.rotary_embedding_dim or heads.shape[3]) // 2
        cos, sin = (each.ravel()[: rows * pairs].reshape(rows, pairs) for each in (cos, sin))
        result = rotated(heads, cos[positions], sin[positions], self.interleaved)
        return result if x.ndim == 4 else join_heads(result)

    def reading(self, site: Site, output: int) -> Readings:
        x, *others = site.inputs
        own = aligned(x.rank, whole=[x.rank - 1])._replace(exact=False)
        return {"input": own, **{n.slot: Reading([WHOLE] * n.rank, exact=False) for n in others}}

    @classmethod
    def example(cls) -> Example:
        angles = np.outer(np.arange(3), [0.5, 0.1]).astype(np.float32)
        tables = {"cos_cache": np.cos(angles), "sin_cache": np.sin(angles)}
        first = np.zeros(1, np.int64)
        return Example(cls(), {"input": TensorInfo((1, 3, 4)), "position_ids": first, **tables})
