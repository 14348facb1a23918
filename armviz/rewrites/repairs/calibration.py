"""Choosing a scale and offset for a tensor from the values that it takes."""

import copy

import numpy as np

from armviz.analysis.conditions.looking import SampleRun
from armviz.analysis.statistics import statistics
from armviz.core.errors import RunError
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.inference.workload import run_workload
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import Values
from armviz.core.tensors.dtypes import DataType, stored_range
from armviz.core.tensors.tensor import Tensor, TensorInfo

_ENCODING_FAULTS = (Code.QUANTIZATION, Code.OUTPUT_TYPE)
_MOST_ELEMENTS = 2**21
"""A fix is no reason to compute more than this many values."""


def covering(tensor: Tensor, dtype: DataType) -> TensorInfo:
    """The finest encoding that holds a tensor's real values, and real zero."""
    found = statistics(tensor)
    least, most = min(found.minimum or 0, 0), max(found.maximum or 0, 0)
    low, high = stored_range(dtype)
    if dtype not in (DataType.QAsymmS8, DataType.QAsymmU8):
        return TensorInfo(None, dtype, _float32(max(-least, most) / high))
    scale = _float32((most - least) / (high - low))
    return TensorInfo(None, dtype, scale, low - round(least / scale))


def _float32(scale: float) -> float:
    return float(np.float32(scale)) or 1.0


def sample_of(network: Network, source: Handle) -> Tensor | None:
    """A tensor's values on the sample data, if they are cheap to get."""
    run = SampleRun(network)
    needed = (run.network.sites[n] for n in run.pending([source.layer]) if network[n].data is None)
    if sum(info.size or 0 for site in needed for info in site.outputs) > _MOST_ELEMENTS:
        return None
    try:
        return run.tensor(source)
    except RunError:
        return None


def sample_output(network: Network, site: Site, index: int) -> Tensor | None:
    """A layer's real results on the sample data, whatever is wrong with its output's encoding."""
    stored = {}
    for slot, source in site.node.inputs.items():
        if source is not None:
            sample = sample_of(network, source)
            if sample is None or site.layer.values is not Values.REAL:
                return sample
            stored[slot] = sample.array
    if site.provisional or any(error.code not in _ENCODING_FAULTS for error in site.errors):
        return None
    if sum(info.size or 0 for info in site.outputs) > _MOST_ELEMENTS:
        return None
    probe = copy.copy(site)
    probe.facts = tuple(Fact(TensorInfo(info.shape)) for info in site.outputs)
    try:
        return Tensor(probe.outputs[index], run_workload(probe, stored)[index])
    except RunError:
        return None
