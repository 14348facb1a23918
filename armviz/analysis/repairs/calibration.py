"""Choosing a scale and offset for a tensor from the values that it takes."""

import copy

import numpy as np

from armviz.analysis.statistics import statistics
from armviz.core.dtypes import DataType, stored_range
from armviz.core.errors import RunError
from armviz.core.execution import Run
from armviz.core.layer import Values
from armviz.core.network import Network
from armviz.core.site import Fact, Site
from armviz.core.tensor import Tensor, TensorInfo
from armviz.core.workload import run_workload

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


def sample_output(network: Network, site: Site, index: int = 0) -> Tensor | None:
    """A layer's real results on the sample data, whatever is wrong with its output's encoding."""
    run = Run(network, improvise=True)
    sources = {slot: source for slot, source in site.node.inputs.items() if source}
    needed = [site.node.name, *run.pending(source.layer for source in sources.values())]
    computed = (network.sites[name] for name in needed if network[name].data is None)
    if sum(info.size or 0 for each in computed for info in each.outputs) > _MOST_ELEMENTS:
        return None
    try:
        if site.layer.values is not Values.REAL:
            return run.tensor(next(iter(sources.values()))) if sources else None
        probe = copy.copy(site)
        probe.facts = tuple(Fact(TensorInfo(info.shape)) for info in site.outputs)
        results = run_workload(probe, {slot: run[source] for slot, source in sources.items()})
    except RunError:
        return None
    return Tensor(probe.outputs[index], results[index])
