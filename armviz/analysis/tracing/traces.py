"""Following one element back through the graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from armviz.analysis.tracing.layers import TracedLayer, shape_of
from armviz.analysis.tracing.masks import (
    bounding_ranges,
    checked_index,
    compact,
    grid_mask,
    subscripted,
    union,
)
from armviz.core.budget import require_room
from armviz.core.errors import NotFoundError
from armviz.core.execution.run import Run
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.names import short_name
from armviz.core.layer.node import Handle
from armviz.core.reading import Index
from armviz.core.tensors.dtypes import Array
from armviz.core.text import counted, listing

_MOST_NAMES = 3


class Trace:
    """All that one element depends on. `trace[name]` is the Boolean mask on an earlier tensor."""

    def __init__(self, run: Run, handle: Handle, index: Index) -> None:
        self.handle, self.index, self._run = handle, index, run
        self.bounds: list[str] = []
        """The layers on the way that have no exact rule. Before them, masks may be too large."""
        shape = shape_of(run, handle)
        require_room(shape, 1, str(handle))
        self._masks = {handle: grid_mask(shape, ([at] for at in index))}
        self._earlier = run.network.ancestors(handle.layer)
        for name in reversed(run.network.in_order(self._earlier)):
            site = run.network.site(name)
            for output in range(len(site.facts)) if site.operands else ():
                if (mask := self._masks.get(Handle(name, output))) is not None:
                    self._follow(TracedLayer(run, name), output, mask)

    def _follow(self, traced: TracedLayer, output: int, mask: Array) -> None:
        mask = mask.reshape(traced.output_shape(output))
        for slot, link in traced.links(output).items():
            source, read = traced.operands[slot].source, link.backward(mask)
            if source is None or not compact(read).any():
                continue
            self._masks[source] = union(self._masks[source], read) if source in self else read
            if not link.exact and traced.name not in self.bounds:
                self.bounds.append(traced.name)

    @property
    def exact(self) -> bool:
        return not self.bounds

    def __getitem__(self, key: str | Handle) -> Array:
        return np.array(self._mask(key), order="C")

    def __contains__(self, key: object) -> bool:
        """Whether any element of that tensor is read."""
        return (Handle(key) if isinstance(key, str) else key) in self._masks

    def __iter__(self) -> Iterator[Handle]:
        return iter(self._masks)

    def box(self, key: str | Handle) -> tuple[range, ...]:
        """For each axis, the smallest range that holds all the elements read."""
        return bounding_ranges(self._mask(key))

    def _mask(self, key: str | Handle) -> Array:
        handle = self._run.handle(key)
        if handle.layer not in self._earlier:
            raise NotFoundError(f"{handle} does not come before {self.handle}, so it has no mask.")
        if handle in self:
            return self._masks[handle]
        return np.broadcast_to(False, shape_of(self._run, handle))

    def __repr__(self) -> str:
        names = inputs_of(self._run.network)
        inputs = [each for each in self if each.layer in names]
        reads = listing(map(self._describe, inputs), most=_MOST_NAMES) if inputs else "no input"
        text = f"{subscripted(self._name(self.handle), self.index)} reads {reads}"
        if self.bounds:
            inexact = listing(map(self._name, self.bounds), most=_MOST_NAMES)
            text += f"; a bound, for want of an exact rule in {inexact}"
        return f"<Trace: {text}>"

    def _describe(self, handle: Handle) -> str:
        spans = ", ".join(f"{r.start}:{r.stop}" if r[1:] else str(r[0]) for r in self.box(handle))
        count = counted(int(np.count_nonzero(self._masks[handle])), "element")
        return f"{count} in {self._name(handle)}[{spans}]"

    def _name(self, tensor: str | Handle) -> str:
        return short_name(self._run.network, tensor, 60)


def trace(run: Run, handle: str | Handle, index: Any) -> Trace:
    """Follow an element back to every earlier tensor. Only indices and masks are computed."""
    handle = run.handle(handle)
    return Trace(run, handle, checked_index(index, shape_of(run, handle), handle))
