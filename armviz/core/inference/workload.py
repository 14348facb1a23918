"""Running one workload. Decoding and encoding happen here, so no layer does either."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.errors import ArmvizError, RunError, TooLargeError, WorkloadBugError
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.traits import Values
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import (
    Conversion,
    decoder,
    encoder,
    requantize,
    step_decoder,
    step_encoder,
)
from armviz.core.tensors.shapes import compatible, format_shape, is_known
from armviz.core.tensors.tensor import TensorInfo


@np.errstate(all="ignore")
def run_workload(site: Site, stored: Mapping[str, Any]) -> tuple[Array, ...]:
    """A layer's stored outputs from its stored inputs, by slot."""
    return run_afresh(site, [operand and stored[slot] for slot, operand in site.operands.items()])


def run_afresh(site: Site, inputs: list[Any]) -> tuple[Array, ...]:
    """The same from one input a slot. Nothing is reused, and NumPy's warnings are not silenced."""
    workload = Workload(site)
    return workload.run(site, workload.conversions, inputs)


def results_of(site: Site, inputs: Iterable[Array | None]) -> tuple[Array, ...]:
    """What the workload gives for one array a slot, with no decoding, encoding or checks."""
    result = site.layer.compute(site, *inputs)
    return tuple(map(np.asarray, result if isinstance(result, list | tuple) else [result]))


class Workload:
    """The conversions around a layer's `compute`, prepared for many runs of one site."""

    __slots__ = ("compute", "conversions", "decoded", "outputs", "table", "tabulates")

    def __init__(self, site: Site) -> None:
        self.conversions: dict[int, Conversion] = {}
        """By the position of the slot, for the inputs that `compute` does not take as stored."""
        self.decoded: dict[int, tuple[str, bool]] = {}
        """For those that only decode a first output: its layer, and whether they give steps."""
        in_steps = site.layer.in_steps(site)
        for position, x in enumerate(site.operands.values()):
            if x is None:
                continue
            info = encodings_read(site)[x.slot]
            if convert := step_decoder(info) if in_steps else _conversion(site, x, info):
                self.conversions[position] = convert
                is_plain = site.layer.values is Values.REAL and info is x.fact.info
                if is_plain and x.source and not x.source.index:
                    self.decoded[position] = x.source.layer, bool(in_steps)
        self.compute = in_steps or site.layer.compute
        self.outputs = [_Output(site, n, bool(in_steps)) for n in range(len(site.facts))]
        self.tabulates, self.table = _maps_bytes(site), b""

    def run(
        self, site: Site, conversions: Mapping[int, Conversion], inputs: list[Any]
    ) -> tuple[Array, ...]:
        """The stored outputs from one stored input a slot. The caller silences NumPy's warnings."""
        try:
            if self.tabulates:
                return (self._look_up(site, inputs[0]),)
            for position, convert in conversions.items():
                inputs[position] = convert(inputs[position])
            result = self.compute(site, *inputs)
            if type(result) is np.ndarray and len(self.outputs) == 1:
                return (self.outputs[0].store(result),)
            return self._store_each(result)
        except RunError as error:
            raise type(error)(f"{site.node.name}: {error}") from None
        except MemoryError:
            text = f"{site.node.name}: there is not enough memory to compute it."
            raise TooLargeError(text) from None
        except ArmvizError as error:
            raise RunError(f"{site.node.name}: {error}") from None
        except Exception as error:
            text = f"{site.node.name}: the workload of {site.layer.kind} raised {error!r}."
            raise WorkloadBugError(text) from error

    def _store_each(self, result: Any) -> tuple[Array, ...]:
        outputs = self.outputs
        results = result if isinstance(result, (list, tuple)) else (result,)
        if len(results) != len(outputs):
            raise WorkloadBugError(f"the workload gave {len(results)} of {len(outputs)} outputs.")
        return tuple(map(_Output.store, outputs, map(np.asarray, results)))

    def _look_up(self, site: Site, x: Array) -> Array:
        """A byte has 256 values, so the workload is run once on those, and never on the data."""
        (output,) = self.outputs
        if not self.table:
            every_byte = self.conversions[0](np.arange(256).astype(x.dtype))
            self.table = output.encode(np.asarray(self.compute(site, every_byte))).tobytes()
        return np.ndarray(x.shape, output.storage, x.tobytes().translate(self.table))


def _maps_bytes(site: Site) -> bool:
    layer = site.layer
    if not (layer.maps_values and len(site.operands) == 1):
        return False
    source, target = encodings_read(site)[site.input().slot], encoding_written(site)
    return source.shape == target.shape and all(
        info.is_quantized and not info.is_per_axis and info.dtype.numpy.itemsize == 1
        for info in (source, target)
    )


def encoding_read(site: Site, operand: Operand) -> TensorInfo:
    """What a workload takes an input's stored values to mean. Some runtimes ignore some scales."""
    reads_as = site.dialect.reads_as
    return reads_as(site, operand) if reads_as else operand.fact.info


@cached_on_site
def encodings_read(site: Site) -> Mapping[str, TensorInfo]:
    """By slot, once the rules have run."""
    return {x.slot: encoding_read(site, x) for x in site.inputs}


def encoding_written(site: Site, index: int = 0) -> TensorInfo:
    """How a workload's result is stored."""
    info, writes_as = site.facts[index].info, site.dialect.writes_as
    return writes_as(site, info) if writes_as and info.is_quantized else info


def _conversion(site: Site, operand: Operand, info: TensorInfo) -> Conversion | None:
    values = site.layer.values
    if values is Values.REAL:
        return decoder(info)
    if values is Values.REQUANTIZED and operand.is_data and not info.same_encoding(site.output):
        return partial(requantize, source=info, target=site.output)
    return None


class _Output:
    """Checks one result against the rules, and encodes it."""

    __slots__ = ("declared", "dtype", "encode", "inferred", "is_quantized", "is_real", "storage")

    def __init__(self, site: Site, index: int, in_steps: bool) -> None:
        info, self.inferred = encoding_written(site, index), site.inferred_shape(index)
        self.dtype, self.storage = info.dtype, info.dtype.numpy
        self.encode = step_encoder(info) if in_steps else encoder(info)
        self.is_real = site.layer.values is Values.REAL
        self.is_quantized = self.is_real and info.is_quantized
        differs = info.shape != self.inferred and is_known(self.inferred)
        self.declared = info.shape if differs and is_known(info.shape) else None
        """The declared shape, where allow_expanded_dims keeps it in place of the inferred one."""

    def store(self, array: Array) -> Array:
        if array.shape != self.inferred:
            array = self._fitted(array)
        if self.declared is not None:
            array = array.reshape(self.declared)
        if self.is_quantized or array.dtype != self.storage:
            if not self.is_real:
                raise WorkloadBugError(
                    f"the workload gave {array.dtype} for a {self.dtype} output."
                )
            array = self.encode(array)
        array.setflags(write=False)
        return array

    def _fitted(self, array: Array) -> Array:
        if array.ndim == 0 and self.inferred == (1,):
            return array.reshape(1)
        if not compatible(array.shape, self.inferred):
            raise WorkloadBugError(
                f"the workload gave {format_shape(array.shape)}, "
                f"but the shape rule gave {format_shape(self.inferred)}."
            )
        return array
