"""A graph as the Python that builds it."""

import builtins
import keyword
import re
from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import takewhile
from typing import Any

from armviz import layers as L
from armviz.core.errors import UsageError
from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.rules import infer
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Constant, Input
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.dialect import Options
from armviz.core.layer.node import Handle, Node, Origin
from armviz.core.tensors.shapes import as_dims, as_literal
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import Names
from armviz.formats.codegen.literals import (
    INDENT,
    Expression,
    Group,
    Literals,
    call,
    listed,
    prefixed,
    render,
    text,
)

_RESERVED = frozenset(
    {"g", "np", "av", "io", "base64", "arrays", "build", "lookup", *keyword.kwlist, *vars(builtins)}
)
_ARGUMENTS_OF_ADD = ("name", "outputs")


def to_code(network: Network) -> str:
    """A script that needs no other file, and leaves the same graph in `g`."""
    script = _Script()
    builder = _Builder(network, script)
    indent = INDENT if script.packed else ""
    body = [*script.definitions(indent), *builder.lines(indent)]
    imports = ["import numpy as np", "", "import armviz as av", "from armviz import layers as L"]
    if script.has_own_layers:
        imports.append("from armviz.core.registry import lookup  # Define your own layers first.")
    if not script.packed:
        return "\n".join([*imports, "", *body, ""])
    return "\n".join(
        [
            *("import base64", "import io", "", *imports, "", ""),
            *("def build(arrays):", *body, f"{INDENT}return g", "", ""),
            *(*script.unpacking(), "g = build(arrays)", ""),
        ]
    )


class _Script(Literals):
    """What all the graphs in one script share."""

    def __init__(self) -> None:
        super().__init__()
        self.has_own_layers = False
        self._subgraphs: dict[int, tuple[str, _Builder]] = {}

    def value(self, value: Any) -> Expression:
        if isinstance(value, Origin):
            changes = _differences(value, Origin(value.operator, value.index))
            rest = {name: repr(each) for name, each in changes.items()}
            return call("av.Origin", text(value.operator), str(value.index), **rest)
        if not isinstance(value, Subgraph):
            return super().value(value)
        if id(value) not in self._subgraphs:
            builder = _Builder(value.network, self, nested=True)
            builder.return_subgraph(value)
            self._subgraphs[id(value)] = (f"_subgraph_{len(self._subgraphs) + 1}", builder)
        return f"{self._subgraphs[id(value)][0]}()"

    def definitions(self, indent: str) -> Iterator[str]:
        """A function for each subgraph."""
        for function, builder in self._subgraphs.values():
            yield from (f"{indent}def {function}():", *builder.lines(indent + INDENT), "")

    def layer(self, layer: Layer) -> Expression:
        maker = f"L.{layer.kind}"
        if getattr(L, layer.kind, None) is not type(layer):
            maker, self.has_own_layers = f"lookup({text(layer.kind)})", True
        return call(maker, **self.keywords(layer.settings()))


class _Builder:
    """The statements that build one graph."""

    def __init__(self, network: Network, script: _Script, *, nested: bool = False) -> None:
        self._network, self._script, self._nested = network, script, nested
        self._variables: dict[str, str] = {}
        self._taken = Names(_RESERVED)
        self._statements: list[Expression] = [prefixed("g = ", _new_graph(network.options))]
        late = [(node, slot) for node in network for slot in self._add(node)]
        for node, slot in late:
            source = self._source(node.inputs[slot])
            place = text(node.name), text(slot)
            self._do(call("g.connect", source, *place) if source else call("g.disconnect", *place))
        for name, handle in network.outputs.items():
            if source := self._source(handle):
                self._do(call("g.output", source, *([] if name == str(handle) else [text(name)])))
        self._set_origins()

    def return_subgraph(self, subgraph: Subgraph) -> None:
        outputs = listed(str(self._source(output)) for output in subgraph.outputs)
        inputs = listed(map(text, subgraph.inputs))
        self._do(call("return L.Subgraph", "g.snapshot()", inputs, outputs))

    def lines(self, indent: str) -> list[str]:
        return [line for statement in self._statements for line in render(statement, indent)]

    def _do(self, statement: Expression) -> None:
        self._statements.append(statement)

    def _add(self, node: Node) -> list[str]:
        """Write a layer. Returns the slots that must be connected afterwards."""
        site = self._network.sites[node.name]
        declared = () if _is_pinned_later(node) else _declarations(site, keep_types=self._nested)
        layer, name, script = node.layer, text(node.name), self._script
        if isinstance(layer, Input) and (info := _starting_info(layer, node.data)):
            data = script.tensor(node.data) if node.data else [script.info(info)]
            self._assign(node, call("g.input", name, *data))
            if changes := _differences(layer, Input.of(info)):
                self._do(call("g.edit", name, **script.keywords(changes)))
        elif isinstance(layer, Constant) and node.data:
            self._assign(node, call("g.constant", name, *script.tensor(node.data)))
        else:
            return self._add_computing(node, declared)
        if declared:
            self._do(call("g.declare", name, script.value(declared[0])))
        return list(node.inputs)

    def _add_computing(self, node: Node, declared: tuple[TensorInfo | None, ...]) -> list[str]:
        ready = {
            slot: source
            for slot, handle in node.inputs.items()
            if (source := self._source(handle)) and _is_keyword_argument(slot)
        }
        late = [slot for slot in node.inputs if slot not in ready]
        leading = takewhile(lambda slot: slot.data and slot.name in ready, node.slots())
        positional = [ready.pop(slot.name) for slot in leading]
        keywords: dict[str, Expression] = {**ready, "name": text(node.name)}
        if declared:
            keywords["outputs"] = listed(map(self._script.value, declared))
        self._assign(node, call("g.add", self._script.layer(node.layer), *positional, **keywords))
        if node.data:  # A State's first value.
            array, info = self._script.tensor(node.data)[0], self._script.info(node.data.info)
            self._do(call("g.set_data", text(node.name), array, info))
        return late

    def _set_origins(self) -> None:
        """The Arm NN check reads origins, and they mark declared shapes as the file's."""
        origins = {
            n.name: replace(n.origin, operator=n.operator) for n in self._network if n.origin
        }
        entries = [
            prefixed(f"{text(name)}: ", self._script.value(o)) for name, o in origins.items()
        ]
        if entries:
            self._do(Group("g.set_origins({", entries, "})"))
        for node in filter(_is_pinned_later, self._network):
            for index, info in enumerate(node.declared):
                if info and (output := self._source(Handle(node.name, index))):
                    self._do(call("g.declare", output, self._script.value(info)))

    def _assign(self, node: Node, maker: Expression) -> None:
        words = re.findall("[a-z0-9]+", node.name.split(";")[0].lower())
        stem = "_".join(words[-3:])[-30:].lstrip("_")
        if not stem[:1].isalpha():
            stem = f"t{stem}"
        self._variables[node.name] = variable = self._taken.fresh(stem)
        self._do(prefixed(f"{variable} = ", maker))

    def _source(self, handle: Handle | None) -> str | None:
        """None if its layer is not written yet, or has lost that output to an edit."""
        if handle is None or handle.layer not in self._variables:
            return None
        variable = self._variables[handle.layer]
        count = self._network[handle.layer].layer.output_count()
        if handle.index >= count:
            return None
        return variable if count == 1 else f"{variable}[{handle.index}]"


def _new_graph(options: Options) -> Expression:
    changes = _differences(options, Options())
    if "dialect" in changes:
        changes["dialect"] = options.dialect.name
    return call("av.Graph", **Literals().keywords(changes))


def _differences(wanted: Any, start: Any) -> dict[str, Any]:
    values = {each.name: getattr(wanted, each.name) for each in fields(wanted) if each.compare}
    return {name: value for name, value in values.items() if value != getattr(start, name)}


def _is_keyword_argument(slot: str) -> bool:
    return slot.isidentifier() and not keyword.iskeyword(slot) and slot not in _ARGUMENTS_OF_ADD


def _starting_info(layer: Input, data: Tensor | None) -> TensorInfo | None:
    """What `g.input` starts from: the data's info, or else the Input's if that says it all."""
    if data:
        return data.info
    try:
        info = layer.info.with_shape(as_dims(as_literal(layer.sizes)))
    except UsageError:
        return None
    return info if Input.of(info) == layer else None


def _is_pinned_later(node: Node) -> bool:
    """Whether a user declared the outputs of a file's layer. Its origin must not unpin them."""
    return node.origin is not None and node.claim is None


def _declarations(site: Site, *, keep_types: bool) -> tuple[TensorInfo | None, ...]:
    """All that a user declared. Of what a file declared, only what inference would not find."""
    node = site.node
    declared = node.declared[: len(site.facts)]
    if not any(declared):
        return ()
    if node.claim is None:
        return declared
    types = node.without_shapes().declared[: len(declared)]
    in_force = declared if site.claim_holds else types
    if site.feeds or isinstance(node.layer, L.Fill):
        return in_force  # Arm NN reads no sizes from a tensor, and takes the declared ones.
    given = {o.slot: o.fact for o in site.inputs if o.source}
    for fewer in [types] if keep_types else [(), types]:
        other = infer(replace(node, declared=fewer, claim=None), given, site.options, fold=False)
        if (other.outputs, other.diagnostics) == (site.outputs, site.diagnostics):
            return fewer
    return in_force
