"""Where data enters a graph, at Input and Constant layers, and where it leaves."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

from armviz.core.dims.dim import Dim, named
from armviz.core.dims.notation import parse_formula
from armviz.core.errors import DataError, UsageError
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import Floats, Ints, OnCard, OpenInts, param
from armviz.core.layer.node import Handle, Node
from armviz.core.layer.traits import Family, Slot, Values
from armviz.core.registry import register
from armviz.core.samples.patterns import Sample, pattern
from armviz.core.samples.pictures import PixelRange, fit_picture, picture_axes, stock_photo
from armviz.core.tensors.deferred import Held
from armviz.core.tensors.dtypes import ALL_FLOATS, ANY, INDICES, QUANTIZED, Array, DataType
from armviz.core.tensors.quantization import decode, requantize
from armviz.core.tensors.shapes import (
    Dims,
    Shape,
    as_dims,
    compatible,
    format_shape,
    has_formulas,
    is_known,
    numbers_of,
    parse_sizes,
)
from armviz.core.tensors.sizes import FieldTerm, Sizes
from armviz.core.tensors.tensor import Tensor, TensorInfo, overflows

_ATTENTION_MASK = re.compile(r"(attention|attn|input)_?mask|^mask(:0)?$", re.IGNORECASE)


@register
class Input(Layer):
    """A tensor that comes from outside the graph. Its shape and data type are where inference
    starts, so every other shape follows from them. It carries sample data to look at, and
    `g.run({name: data})` feeds it other data."""

    family = Family.Boundary
    is_boundary = True
    slots = ()
    values = Values.STORED

    shape: OpenInts | None = param(
        doc="The sizes. One that is free is None, or a name.", low=0, card=OnCard.NEVER
    )
    dtype: DataType = param(DataType.Float32, "The data type.", card=OnCard.NEVER)
    scale: Floats = param((1.0,), "The real size of one stored step.", card=OnCard.NEVER)
    offset: Ints = param((0,), "The stored value that means real zero.", card=OnCard.NEVER)
    quantization_dim: int | None = param(
        None,
        "The axis that a list of scales runs along.",
        advanced=True,
        extra=True,
        card=OnCard.NEVER,
    )
    sample: Sample = param(Sample.Given, "The data to compute with.", card=OnCard.NEVER)
    seed: int = param(0, "Picks the Random sample.", low=0, card=OnCard.NEVER)
    pixel_range: PixelRange = param(
        PixelRange.Auto, "The real values that a picture's 0..255 become.", card=OnCard.NEVER
    )
    mean: Floats = param((0.485, 0.456, 0.406), "Of 0..1 pixels, by channel.", card=OnCard.NEVER)
    std: Floats = param((0.229, 0.224, 0.225), "Of 0..1 pixels, by channel.", card=OnCard.NEVER)
    resizable: Ints = param(
        (),
        "The axes whose size follows the data that is fed.",
        advanced=True,
        extra=True,
        card=OnCard.NEVER,
    )
    size_names: tuple[str, ...] = param(
        (),
        "The name of each size that is free. A formula of other names starts with =.",
        advanced=True,
        extra=True,
        card=OnCard.NEVER,
    )

    def _set(self, changes: Mapping[str, Any], *, is_fed: bool = False) -> None:
        """A shape may name its sizes: `("N", 3)`. Numbers alone only set the names it has."""
        given = changes.get("shape")
        if isinstance(given, str):
            given = parse_sizes(given)
        if isinstance(given, tuple | list) and any(isinstance(n, str | Dim) for n in given):
            dims = as_dims(given)
            names = {"size_names": _size_names(dims)} if has_formulas(dims) else {}
            changes = {**changes, "shape": numbers_of(dims), **names}
        super()._set(changes)

    @classmethod
    def of(cls, info: TensorInfo, **fields: Any) -> Self:
        return cls(shape=info.shape, **{"size_names": _size_names(info.dims), **fields}).with_type(
            info
        )

    def with_type(self, info: TensorInfo) -> Self:
        return self.replace(
            dtype=info.dtype,
            scale=info.scale,
            offset=info.offset,
            quantization_dim=info.quantization_dim,
        )

    @property
    def info(self) -> TensorInfo:
        """The type and quantization. A scale set for a quantized type lapses with that type."""
        if self.dtype in QUANTIZED or self.dtype in INDICES:
            return TensorInfo(None, self.dtype, self.scale, self.offset, self.quantization_dim)
        return TensorInfo(None, self.dtype)

    @property
    def formulas(self) -> dict[int, Dim]:
        """By axis, the sizes that are named, whether they are set or not."""
        if len(self.size_names) != len(self.shape or ()):
            return {}
        return {axis: _formula(name) for axis, name in enumerate(self.size_names) if name}

    @property
    def sizes(self) -> Dims:
        """The shape, with its formula for each named size that is not set."""
        free = self.formulas
        return self.shape and tuple(
            free.get(a) if n is None else n for a, n in enumerate(self.shape)
        )

    def resized(self, dims: Dims) -> Self:
        """With just these sizes: one that is a number no longer has a name, or follows the data."""
        return self.replace(shape=numbers_of(dims), size_names=_size_names(dims), resizable=())

    def unsized(self) -> Self:
        free = self.formulas
        shape = self.shape and tuple(None if a in free else n for a, n in enumerate(self.shape))
        return self if shape == self.shape else self.replace(shape=shape)

    def idle_fields(self) -> set[str]:
        pictured = self.sample in (Sample.Photo, Sample.Picture)
        scaled = self.dtype in INDICES and (self.scale, self.offset) != ((1,), (0,))
        in_use = {
            ("scale", "offset", "quantization_dim"): self.dtype in QUANTIZED or scaled,
            ("seed",): self.sample is Sample.Random,
            ("pixel_range",): pictured,
            ("mean", "std"): pictured and self.pixel_range is PixelRange.MeanStd,
        }
        return {name for names, used in in_use.items() if not used for name in names}

    def output_type(self, site: Site) -> TensorInfo:
        try:
            return self.info
        except UsageError as error:
            raise Fault(Code.QUANTIZATION, str(error).rstrip("."), field="scale") from None

    def output_shape(self, site: Site) -> Sizes:
        if (sizes := self.sizes) is None:
            return None
        return [FieldTerm(size, "shape", (axis,)) for axis, size in enumerate(sizes)]

    def open_shapes(self, site: Site) -> list[Sizes]:
        return [None if self.shape is None else [None] * len(self.shape)]

    def has_data(self, given: Tensor | None) -> bool:
        if self.sample is Sample.Given:
            return given is not None and compatible(given.array.shape, self.shape)
        return self.sample is not Sample.Picture or given is not None

    def with_sample(self, name: str = "") -> Self:
        """This input with a sample that suits its name and shape, for looking without data."""
        if _ATTENTION_MASK.search(name):
            return self.replace(sample=Sample.Ones)  # A 0 would hide its token.
        if not is_known(self.shape):
            return self.replace(sample=Sample.Ramp)
        axes = picture_axes(self.shape)
        if axes and min(self.shape[axes.height], self.shape[axes.width]) >= 16:
            return self.replace(sample=Sample.Photo)
        if self.dtype in INDICES and len(self.shape) == 2 and self.shape[0] == 1:
            return self.replace(sample=Sample.Checkerboard)  # Every vocabulary has 0 and 1.
        is_small = (TensorInfo(self.shape).size or 0) <= 256
        return self.replace(sample=Sample.Ramp if is_small else Sample.Random)

    @property
    def fixed_shape(self) -> Shape:
        """The sizes that data must have: None where it may have any."""
        return self.shape and tuple(
            None if axis in self.resizable else size for axis, size in enumerate(self.shape)
        )

    def fed_with(self, shape: tuple[int, ...]) -> Self:
        """This input taking data of the given shape. Its open sizes follow, and stay resizable."""
        fixed = self.fixed_shape
        if not compatible(shape, fixed):
            raise DataError(
                f"The data is {format_shape(shape)}, but {format_shape(fixed)} is needed."
            )
        resizable = [axis for axis in range(len(shape)) if fixed is None or fixed[axis] is None]
        return self.replace(shape=shape, sample=Sample.Given, resizable=resizable)

    def fit(self, pixels: Array) -> Array:
        """Stored values from a picture, in this input's shape and value range."""
        info = self.info.with_shape(self.shape)
        return fit_picture(pixels, info, self.pixel_range, self.mean, self.std)

    def compute(self, site: Site) -> Array:
        info, given = site.output, site.node.data
        if not self.has_data(given):
            state = "it has no data"
            if given is not None:
                state = (
                    f"its data is {format_shape(given.array.shape)}, not {format_shape(self.shape)}"
                )
            raise DataError(f"{state}. Pass some to run(), or set its sample to Ramp or Random.")
        if given is not None and self.sample is Sample.Given:
            return _retyped(given, info)
        if not is_known(info.shape):
            raise DataError(f"a sample needs every size set, but it is {format_shape(info.sizes)}.")
        if self.sample in (Sample.Photo, Sample.Picture):
            pixels = given.array if given and self.sample is Sample.Picture else stock_photo()
            return self.fit(pixels)
        return pattern(self.sample, info, self.seed)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(shape=(1, 32, 32, 3), sample=Sample.Photo), {})


def _size_names(dims: Dims) -> tuple[str, ...]:
    names = [_size_name(size) if isinstance(size, Dim) else "" for size in dims or ()]
    return tuple(names) if any(names) else ()


def _size_name(size: Dim) -> str:
    if size.rests_on_data:
        return ""
    return str(size.atom) if size.atom and size.atom.kind == "name" else f"={size}"


@lru_cache(maxsize=256)
def _formula(name: str) -> Dim:
    """A file's `past + 1` is only a label, and often a wrong one. So it too is just a name."""
    if name.startswith("="):
        with suppress(UsageError):
            if isinstance(formula := parse_formula(name[1:]), Dim):
                return formula
    return named(name)


def _retyped(given: Tensor, info: TensorInfo) -> Array:
    """Data in the type that its input was edited to. Only floats and quantizing may round."""
    stored = requantize(given.array, given.info, info)
    if stored is given.array or info.is_quantized:
        return stored
    real = decode(given.array, given.info)
    lost = overflows(real, stored, info.dtype) if info.dtype in ALL_FLOATS else stored != real
    if lost.any():
        raise DataError(
            f"its data is {given.info.dtype} and holds {real[lost][0]!s}, which {info.dtype} "
            "cannot. Pass other data, or set its sample to Ramp or Random."
        )
    return stored


@register
class Constant(Layer):
    """A tensor that is part of the model, such as weights or a list of sizes. It holds its own
    data, or takes it from another constant in the slot `layer_output`. Inference can read its
    values, so sizes that depend on them are known before anything runs."""

    family = Family.Boundary
    is_boundary = True
    slots = (Slot("layer_output", optional=True),)
    accepts = ANY
    values = Values.COPIED

    def output_type(self, site: Site) -> TensorInfo:
        return site.input().info if site.inputs else self._held(site).info

    def output_shape(self, site: Site) -> Sizes:
        return site.input().sizes if site.inputs else self._held(site).held.shape

    def _held(self, site: Site) -> Tensor:
        if site.node.data is None:
            raise Fault(
                Code.UNCONNECTED, "a Constant needs data, but has none", slot="layer_output"
            )
        return site.node.data

    def infer_values(self, site: Site) -> Held | None:
        return None if site.inputs else self._held(site).held

    def compute(self, site: Site, layer_output: Array | None) -> Array:
        return self._held(site).array if layer_output is None else layer_output

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"layer_output": Tensor.of([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])})


def inputs_of(network: Network) -> dict[str, Input]:
    """The graph's Input layers by name, in order."""
    return _inputs(network).copy()


@cached_on_network
def _inputs(network: Network) -> dict[str, Input]:
    return {node.name: node.layer for node in network if isinstance(node.layer, Input)}


def output_layers(network: Network) -> set[str]:
    """The layers that give the graph's outputs."""
    return {handle.layer for handle in network.outputs.values()}


def outputs_or_ends(network: Network) -> dict[str, Handle]:
    """The graph's outputs. If none is marked, the results of the layers that nothing reads."""
    if network.outputs or any(node.layer.is_state for node in network):
        return network.outputs
    last = (node for node in network if any(node.sources()) and not network.consumers(node.name))
    ends = (Handle(node.name, n) for node in last for n in range(node.layer.output_count()))
    return {str(end): end for end in ends}


def is_port(node: Node) -> bool:
    """Whether a caller sees the layer even if no output rests on it: an input, or state."""
    return isinstance(node.layer, Input) or node.layer.is_state
