"""Running one workload. Decoding and encoding happen here, so no layer does either."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from armviz.core.dtypes import Array
from armviz.core.encoding import decode, encode, requantize
from armviz.core.errors import ArmvizError, RunError, TooLargeError, WorkloadBugError
from armviz.core.layer import Values
from armviz.core.shapes import compatible, format_shape, is_known
from armviz.core.site import Operand, Site
from armviz.core.tensor import frozen


def run_workload(
    site: Site, stored: Mapping[str, Any], decoded: Mapping[str, Array] | None = None
) -> tuple[Array, ...]:
    """A layer's stored outputs from its stored inputs, by slot. `decoded` spares decoding some."""
    layer, name = site.layer, site.node.name
    try:
        inputs = [
            None if operand is None else _prepare(site, operand, stored[slot], decoded or {})
            for slot, operand in site.operands.items()
        ]
        with np.errstate(all="ignore"):  # NaN and infinity are values to show, not warnings.
            result = layer.compute(site, *inputs)
        results = result if isinstance(result, list | tuple) else (result,)
        if len(results) != len(site.facts):
            raise WorkloadBugError(
                f"the workload gave {len(results)} of {len(site.facts)} outputs."
            )
        return tuple([_store(site, index, each) for index, each in enumerate(results)])
    except RunError as error:
        raise type(error)(f"{name}: {error}") from None
    except MemoryError:
        raise TooLargeError(f"{name}: there is not enough memory to compute it.") from None
    except ArmvizError as error:
        raise RunError(f"{name}: {error}") from None
    except Exception as error:
        raise WorkloadBugError(f"{name}: the workload of {layer.kind} raised {error!r}.") from error


def _prepare(site: Site, operand: Operand, stored: Array, decoded: Mapping[str, Array]) -> Array:
    values = site.layer.values
    if values is Values.REAL:
        real = decoded.get(operand.slot)
        return decode(stored, operand.fact.info) if real is None else real
    if values is Values.REQUANTIZED and operand.is_data:
        return requantize(stored, operand.fact.info, site.output)
    return stored


def _store(site: Site, index: int, result: Any) -> Array:
    info, inferred = site.facts[index].info, site.inferred_shape(index)
    array = np.asarray(result)
    if array.ndim == 0 and inferred == (1,):
        array = array.reshape(1)
    if not compatible(array.shape, inferred):
        raise WorkloadBugError(
            f"the workload gave {format_shape(array.shape)}, "
            f"but the shape rule gave {format_shape(inferred)}."
        )
    if is_known(inferred) and is_known(info.shape) and info.shape != inferred:
        array = array.reshape(info.shape)  # allow_expanded_dims keeps the declared shape
    if site.layer.values is Values.REAL:
        array = encode(array, info)
    elif array.dtype != info.dtype.numpy:
        raise WorkloadBugError(f"the workload gave {array.dtype} for a {info.dtype} output.")
    return frozen(array)
