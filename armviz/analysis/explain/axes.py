"""Names for axes: a layer that states its data layout labels the tensors around it."""

from collections import deque
from collections.abc import Iterator

from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle

_SEARCH_LIMIT = 64


def layout_of(network: Network, handle: Handle) -> str | None:
    """A letter for each axis, such as "NHWC", from the nearest layer that knows them."""
    rank = network.info(handle).rank
    sites = network.sites
    seen, waiting = {handle}, deque([handle])
    passed: set[str] = set()
    while waiting and rank and len(seen) < _SEARCH_LIMIT:
        tensor = waiting.popleft()
        for name in (tensor.layer, *network.consumers(tensor.layer)[:_SEARCH_LIMIT]):
            alike = {} if name in passed else dict.fromkeys(_tensors_alike(sites[name], rank))
            if tensor not in alike:
                continue
            passed.add(name)
            layout = getattr(sites[name].layer, "data_layout", None)
            if layout is not None and len(layout) == rank:
                return str(layout)
            waiting += [other for other in alike if other not in seen]
            seen.update(alike)
    return None


def axis_labels(network: Network, handle: Handle) -> list[str]:
    """N, H, W and C where the layout is known, and else the axes' numbers."""
    layout = layout_of(network, handle) or _named_by_consumer(network, handle)
    return list(layout) if layout else [str(axis) for axis in range(network.info(handle).rank or 0)]


def channel_moves(rank: int) -> list[tuple[int, ...]]:
    """The orders of axes that bring channels from first to last, and from last to first."""
    return [(0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))] if rank > 2 else []


def _named_by_consumer(network: Network, handle: Handle) -> str | None:
    """Such as "OHWI" for a convolution's weights."""
    for name in network.consumers(handle.layer)[:1]:
        site = network.sites[name]
        for operand in site.inputs:
            letters = site.layer.axis_letters(operand.slot) if operand.source == handle else None
            if letters and len(letters) == operand.fact.info.rank:
                return letters
    return None


def _tensors_alike(site: Site, rank: int) -> Iterator[Handle]:
    """The tensors around a layer whose axes mean the same."""
    layer = site.layer
    if layer.keeps_axes or (layer.slots and layer.slots[-1].many and layer.moves_data()):
        for operand in site.data_inputs:  # A Stack's inputs are alike, though its output is not.
            if operand.source and operand.fact.info.rank == rank:
                yield operand.source
    if layer.keeps_axes:
        for index, info in enumerate(site.outputs):
            if info.rank == rank:
                yield Handle(site.node.name, index)
