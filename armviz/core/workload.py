"""Running one workload. Decoding and encoding happen here, so no layer does either."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from armviz.core.dtypes import Array
from armviz.core.encoding import Conversion, decoder, encoder, requantize
from armviz.core.errors import ArmvizError, RunError, TooLargeError, WorkloadBugError
from armviz.core.layer import Values
from armviz.core.shapes import compatible, format_shape, is_known
from armviz.core.site import Operand, Site
from armviz.core.tensor import TensorInfo


def run_workload(site: Site, stored: Mapping[str, Any]) -> tuple[Array, ...]:
    """A layer's stored outputs from its stored inputs, by slot."""
    return Workload(site).run(
        site, [operand and stored[slot] for slot, operand in site.operands.items()]
    )


def results_of(site: Site, inputs: Iterable[Array | None]) -> tuple[Array, ...]:
    """What the workload gives for one array a slot, with no decoding, encoding or checks."""
    result = site.layer.compute(site, *inputs)
    return tuple(map(np.asarray, result if isinstance(result, list | tuple) else [result]))


class Workload:
    """The conversions around a layer's `compute`, prepared for many runs of one site."""

    __slots__ = ("conversions", "outputs")

    def __init__(self, site: Site) -> None:
        self.conversions = {
            position: convert
            for position, operand in enumerate(site.operands.values())
            if operand and (convert := _conversion(site, operand))
        }
        """By the position of the slot, for the inputs that `compute` does not take as stored."""
        self.outputs = [_Output(site, index) for index in range(len(site.facts))]

    @np.errstate(all="ignore")  # NaN and infinity are values to show, not warnings.
    def run(
        self, site: Site, inputs: list[Any], converted: Sequence[int] = ()
    ) -> tuple[Array, ...]:
        """The stored outputs from one input a slot: stored, or at these positions converted."""
        try:
            for position, convert in self.conversions.items():
                if position not in converted:
                    inputs[position] = convert(inputs[position])
            return self._store(site.layer.compute(site, *inputs))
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

    def _store(self, result: Any) -> tuple[Array, ...]:
        outputs = self.outputs
        results = result if isinstance(result, (list, tuple)) else (result,)
        if len(results) != len(outputs):
            raise WorkloadBugError(f"the workload gave {len(results)} of {len(outputs)} outputs.")
        if len(outputs) == 1:
            return (outputs[0].store(results[0]),)
        return tuple(map(_Output.store, outputs, results))


def encoding_read(site: Site, operand: Operand) -> TensorInfo:
    """What a workload takes an input's stored values to mean. Some runtimes ignore some scales."""
    reads_as = site.options.dialect.reads_as
    return reads_as(site, operand) if reads_as else operand.fact.info


def _conversion(site: Site, operand: Operand) -> Conversion | None:
    values, info = site.layer.values, encoding_read(site, operand)
    if values is Values.REAL:
        return decoder(info)
    if values is Values.REQUANTIZED and operand.is_data and not info.same_encoding(site.output):
        return partial(requantize, source=info, target=site.output)
    return None


class _Output:
    """Checks one result against the rules, and encodes it."""

    __slots__ = ("declared", "dtype", "encode", "inferred", "is_quantized", "storage")

    def __init__(self, site: Site, index: int) -> None:
        info, self.inferred = site.facts[index].info, site.inferred_shape(index)
        self.dtype, self.storage = info.dtype, info.dtype.numpy
        self.encode = encoder(info) if site.layer.values is Values.REAL else None
        self.is_quantized = self.encode is not None and info.is_quantized
        differs = info.shape != self.inferred and is_known(self.inferred)
        self.declared = info.shape if differs and is_known(info.shape) else None
        """The declared shape, where allow_expanded_dims keeps it in place of the inferred one."""

    def store(self, result: Any) -> Array:
        array = np.asarray(result)
        if array.shape != self.inferred:
            array = self._fitted(array)
        if self.declared is not None:
            array = array.reshape(self.declared)
        if self.is_quantized or array.dtype != self.storage:
            if self.encode is None:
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
