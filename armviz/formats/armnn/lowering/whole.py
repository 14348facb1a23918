"""Lowering a whole network: each layer that an output needs, in order."""

from collections.abc import Sequence
from dataclasses import replace

from armviz import layers as L
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of, output_layers
from armviz.core.ir.network import Network, reachable
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.shapes import format_shape, is_known
from armviz.formats.armnn.lowering import extras, workarounds
from armviz.formats.armnn.lowering.builder import Builder, check_feeds, shape_of
from armviz.formats.exporter.refusals import Inexpressible, Refusals


class Lowering(Builder):
    def __init__(self, source: Network, refusals: Refusals, force: bool) -> None:
        super().__init__(source, [*extras.RULES, *workarounds.RULES])
        self._source, self._force = source, force
        self._now: dict[Handle, Handle] = {}
        ends = [node.name for node in source if not source.consumers(node.name)]
        ends += [*inputs_of(source), *output_layers(source)]
        live = {*source.outputs.values()}
        for name in reachable(output_layers(source), self._data_sources):
            live.update(x.source for x in source.site(name).inputs if x.source)
        for name in source.in_order(reachable(ends, self._data_sources)):
            count = source[name].layer.output_count()
            self.begin(source[name], (n for n in range(count) if Handle(name, n) in live))
            with refusals.at(name):
                self._lower(source.site(name))
            self._hold_place(source.site(name))
        outputs = {name: self._now[old] for name, old in source.outputs.items() if old in self._now}
        self.network.outputs = outputs
        self._drop_replaced(ends)

    def _data_sources(self, name: str) -> list[str]:
        """What only feeds a field is not written: the field holds its value."""
        return [x.source.layer for x in self._source.site(name).inputs if x.source]

    def _lower(self, old: Site) -> None:
        wired = {x.slot: self._now.get(x.source) for x in old.inputs if x.source}
        node = Node(old.node.name, old.layer, wired, data=old.node.data, origin=old.node.origin)
        is_settled = all(is_known(x.fact.info.shape) for x in old.inputs_and_feeds)
        is_sound = is_settled and not old.errors and all(wired.values())
        if is_sound and old.inputs:
            check_feeds(old)
        if is_sound and all(is_known(info.shape) for info in old.outputs):
            outputs = self._lower_sound(old, node)
        elif self._force:
            outputs = self.append(replace(node, declared=(*old.outputs,)))
        elif is_sound:
            raise Inexpressible(_open_size(old))
        else:
            return  # The cause has been named, at an earlier layer or by the change of dialect.
        self._now.update({Handle(node.name, n): new for n, new in enumerate(outputs)})

    def _lower_sound(self, old: Site, node: Node) -> Sequence[Handle]:
        """The rules see the layer as it was, with any scalars, before it is inferred again."""
        site = old.around(node)
        outputs = self._rewritten(site, self._rules)
        return outputs or self._shaped(site, self.add(node, old.outputs, rules=()))

    def _hold_place(self, old: Site) -> None:
        """An input stands for each tensor of a refused layer, so that later ones are judged too."""
        for index, info in enumerate(old.outputs):
            if (handle := Handle(old.node.name, index)) not in self._now and is_known(info.shape):
                place = L.Input.of(info.with_shape(shape_of(info)))
                (self._now[handle],) = self.append(Node(f"{handle}_refused", place))

    def _drop_replaced(self, ends: Sequence[str]) -> None:
        """Such as a constant whose rearranged copy took its place."""
        wanted = set(ends)
        kept = [new.layer for old, new in self._now.items() if old.layer in wanted]
        kept += [name for name in ends if name in self.network]
        needed = self.network.ancestors(*kept)
        self.network.remove(*(node.name for node in self.network if node.name not in needed))


def _open_size(site: Site) -> str:
    shape = next(info.sizes for info in site.outputs if not is_known(info.shape))
    remedy = "Set it with g.set_sizes, --size or --input-shape"
    cause = "Declare its shape" if site.inputs else remedy
    return f"Arm NN needs every size, but it gives {format_shape(shape)}. {cause}"
