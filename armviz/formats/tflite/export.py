"""One layer that is written afresh, as its export entry sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from armviz import layers as L
from armviz.core.inference.operand import Fact, NotKnown
from armviz.core.inference.site import Site
from armviz.core.inference.workload import encoding_read, run_workload
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.tensors.dtypes import QUANTIZED, DataType
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.shapes import Shape, is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.exporter.entries import ExportEntries
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.exporter.weights import transposed
from armviz.formats.tflite.litert.kernel import KERNELS, Port
from armviz.formats.tflite.operator import operator
from armviz.formats.tflite.rules import kernel_of
from armviz.kernels.windows import Window

if TYPE_CHECKING:
    from armviz.formats.tflite.writer.drafts import Draft, Value
    from armviz.formats.tflite.writer.subgraph import SubgraphWriter

FLOAT = TensorInfo(None, DataType.Float32)
_INT32 = np.iinfo(np.int32)


class LayerWriter:
    def __init__(
        self,
        subgraph: "SubgraphWriter",
        site: Site,
        inputs: "Mapping[str, Value]",
        outputs: "Sequence[Value]",
    ) -> None:
        self.subgraph, self.site, self.name = subgraph, site, site.node.name
        self.layer: Any = site.layer
        self.inputs, self.outputs = dict(inputs), [*outputs]
        self.afterwards: list[tuple[Value, Value]] = []
        """Pairs of a tensor and the result that it is, once the operator has run."""
        self._unread = {slot for slot in site.feeds if not _is_settled(self.inputs[slot])}

    @classmethod
    def copying(cls, subgraph: "SubgraphWriter", value: "Value", copy: "Value") -> None:
        node = Node(copy.draft.fields["name"], L.Identity(), {"input": Handle("input")})
        site = subgraph.infer(node, {"input": value.fact})
        cls(subgraph, site, {"input": value}, [copy]).copy(value, copy)

    def write(self) -> None:
        try:
            export.find(self.layer)(self)
        except (TypeError, ValueError):
            if not self._unread:  # Otherwise it has met a formula or a gap in such a field.
                raise
        for slot in self._unread:
            name = self.site.feeds[slot].name
            raise Inexpressible(f"TFLite needs its {slot} to be constant, but {name} is not")
        for value, result in self.afterwards:
            self.give(value, result)

    # Reading

    def __getitem__(self, slot: str) -> "Value":
        self._unread.discard(slot)
        if slot not in self.inputs:
            raise Inexpressible(f"its slot {slot} is not connected")
        return self.inputs[slot]

    @property
    def x(self) -> "Value":
        return self[self.site.input().slot]

    @property
    def output(self) -> "Value":
        return self.outputs[0]

    @property
    def rank(self) -> int:
        return self.site.input().rank

    @property
    def has_fixed_sizes(self) -> bool:
        """Whether the input can have no other sizes in the file, but for its batch."""
        shape = self.x.open_fact.info.shape
        return is_known(shape and shape[1:])

    @cached_property
    def windows(self) -> list[Window]:
        """They do not depend on the batch, so that may be free."""
        x, site = self.x, self.site
        if x.info.shape and x.info.shape[0] is None:
            single = replace(x, fact=Fact(x.info.with_shape((1, *x.info.shape[1:]))))
            site = self._infer(self.name, self.layer, self.inputs | {"input": single}, site.outputs)
        return [*self.layer.windows(site)]

    def bias(self) -> "Value | None":
        """With the scale that the layer takes it to have, which LiteRT checks."""
        if (operand := self.site.optional("bias")) is None:
            return None
        bias, info = self["bias"], encoding_read(self.site, operand)
        if bias.data is None or (bias.info.same_encoding(info) and bias.info.rank == 1):
            return bias
        return self.constant(bias.data.array.ravel(), info, "bias")

    def lacks(self, *fields: str) -> None:
        """Refuse the layer if it sets one of these fields, which TFLite has no option for."""
        settings, idle = self.layer.settings(), self.layer.idle_fields()
        for name in fields:
            if name in settings and name not in idle:
                raise Inexpressible(
                    f"TFLite has no {self.layer.title} with {name} = {settings[name]}"
                )

    # Writing an operator

    def emit(self, name: str, inputs: "Sequence[Value | None]", **options: Any) -> "Draft":
        return self.subgraph.emit(name, inputs, self.outputs, options)

    def plain(
        self, name: str | None = None, given: Mapping[str, Any] = {}, /, **options: Any
    ) -> "Draft":
        """The layer's operator, or a named one, with the inputs that its row of `KERNELS` lists.

        Each is the tensor in that slot, or a constant from that field, or what is `given` for it.
        """
        kernel = KERNELS[name] if name else kernel_of(self.layer)
        if kernel is None:
            raise Inexpressible(f"TFLite has no {self.layer.title}")
        data = [x.fact.info.dtype for x in self.site.data_inputs[:1] if not self.site.errors]
        if kernel is not kernel_of(self.layer) and not kernel.types.keys() >= set(data):
            raise Inexpressible(f"TFLite's {kernel.operator} does not take {data[0]}")
        inputs: list[Value | None] = []
        for port in kernel.inputs:
            if port.is_many:
                inputs += [self[x.slot] for x in self.site.data_inputs]
            else:
                inputs.append(self._operand(port, given))
        while inputs and inputs[-1] is None:
            inputs.pop()
        return self.emit(kernel.operator, inputs, **options)

    def _operand(self, port: Port, given: Mapping[str, Any]) -> "Value | None":
        name, fed = port.name, self.inputs.get(port.name)
        if name not in given and name in self.site.operands:
            return self.inputs.get(name) if port.is_optional else self[name]
        if name not in given and fed is not None:
            return self[name]
        value = given[name] if name in given else getattr(self.layer, name, None)
        if value is None or _is_tensor(value):
            return value
        if port.types is None:
            return self.filled(value, self.output.info, name)
        is_real = DataType.Float32 in port.types and DataType.Signed32 not in port.types
        array = np.float32(value) if is_real else _indices(value)
        return self.constant(array.reshape(-1, 2) if port.form == "pairs" else array, role=name)

    # Writing other layers in its place

    def constant(
        self, array: Any, info: TensorInfo | None = None, role: str = "constant"
    ) -> "Value":
        array = np.asarray(array)
        tensor = Tensor.of(array, info and info.with_shape(array.shape))
        return self.subgraph.tensors.constant(f"{self.name}_{role}", tensor)

    def indices(self, numbers: Any) -> "Value":
        return self.constant(_indices(numbers), role="indices")

    def filled(self, real: Any, like: TensorInfo, role: str = "constant") -> "Value":
        """A constant with these real values, in that type and scale."""
        return self.constant(encode(real, like), like, role)

    def add(
        self, layer: Layer, *inputs: "Value | None", like: TensorInfo | None = None, **named: Any
    ) -> "Value":
        """A helper. Its result has the type of `like`, or else the scale of its first input."""
        wired = by_slot(layer, inputs, named)
        if like is None and (first := next(iter(wired.values())).info).dtype in QUANTIZED:
            like = first if not layer.converts_type and not isinstance(layer, L.Shape) else None
        name = f"{self.name}_{layer.title.lower()}"
        site = self._infer(name, layer, wired, [like] if like else [])
        stored = {slot: value.data.array for slot, value in wired.items() if value.data}
        if len(stored) == len(wired) and not (site.feeds or site.errors):
            return self.subgraph.tensors.constant(
                name, Tensor(site.output, run_workload(site, stored)[0])
            )
        given = {slot: value.open_fact for slot, value in wired.items()}
        open_site = self.subgraph.infer(site.node, given)
        result = self.subgraph.tensors.new(name, site.facts[0], open_site.facts[0])
        LayerWriter(self.subgraph, site, wired, [result]).write()
        return result

    def become(
        self, layer: Layer, *inputs: "Value | None", results: "Sequence[Value]" = (), **named: Any
    ) -> None:
        """Write another layer that gives this one's results, or some of them."""
        wired, results = by_slot(layer, inputs, named), results or self.outputs
        site = self._infer(self.name, layer, wired, [each.info for each in results])
        for result, made in zip(results, site.outputs, strict=False):
            sizes = {result.info.size, made.size}
            if len(sizes) > 1 and None not in sizes and not self.site.errors:
                raise Inexpressible(f"TFLite's operators for it give {made}, not {result.info}")
        LayerWriter(self.subgraph, site, wired, results).write()

    def changed(self, **changes: Any) -> tuple[Layer, dict[str, Any]]:
        """The layer and its inputs, with other fields and other tensors in some slots."""
        fields = {
            k: v for k, v in changes.items() if not (k in self.site.operands or _is_tensor(v))
        }
        kept = {slot: self[slot] for slot in self.inputs if slot not in changes}
        return self.layer.replace(**fields), kept | {k: changes[k] for k in changes.keys() - fields}

    def again(self, **changes: Any) -> None:
        layer, inputs = self.changed(**changes)
        self.become(layer, **inputs)

    def before(self, like: TensorInfo | None = None, /, **changes: Any) -> "Value":
        """The result of this layer with some changes, as a step towards its own."""
        layer, inputs = self.changed(**changes)
        return self.add(layer, like=like or self.output.info, **inputs)

    def in_floats(self) -> bool:
        """If the layer is quantized, write it between a Dequantize and a Quantize."""
        if self.output.info.dtype not in QUANTIZED:
            return False
        quantized = {slot: x for slot, x in self.inputs.items() if x.info.is_quantized}
        reals = {slot: self.real(x) for slot, x in quantized.items()}
        self.become(L.Quantize(), self.before(FLOAT, **reals))
        return True

    def real(self, x: "Value") -> "Value":
        if x.data is not None:
            return self.constant(np.float32(decode(x.data.array, x.data.info)))
        return self.add(L.Dequantize(), x, like=FLOAT)

    def transposed(self, x: "Value", order: Sequence[int]) -> "Value":
        if [*order] == sorted(order):
            return x
        if x.data is None or not x.info.is_per_axis:
            return self.add(L.Transpose(dim_mappings=order), x)
        info, array = transposed(x.data, order)
        return self.constant(array, info, "weights")

    def moves_channels_last(self, **changes: Any) -> bool:
        """If the layer has its channels first, write it between two Transposes."""
        layout, rank = self.layer.data_layout, self.rank
        if layout.channels_last:
            return False
        x = self.transposed(self.x, (0, *range(2, rank), 1))
        result = self.before(input=x, data_layout=f"N{layout[2:]}C", **changes)
        self.become(L.Transpose(dim_mappings=(0, rank - 1, *range(1, rank - 1))), result)
        return True

    def reshaped(self, x: "Value", shape: Sequence[int | None]) -> "Value":
        return self.add(L.Reshape(target_shape=_target(tuple(shape))), x)

    def finish(self, x: "Value") -> None:
        """Give these values in the shape of the layer's output."""
        shape = self.output.open_fact.info.shape
        if shape is None or shape.count(None) > 1:
            shape = self.output.info.shape
        self.become(L.Reshape(target_shape=_target(shape)), x)

    def give(self, x: "Value", result: "Value | None" = None) -> None:
        """Let a tensor be the layer's result, as it is."""
        if not self.subgraph.tensors.pass_on(x, result or self.output):
            self.copy(x, result or self.output)

    def give_last(self, x: "Value") -> None:
        """If the latest operator gave this helper's result, it gives the layer's instead."""
        written = self.subgraph.operators
        if x not in self.inputs.values() and written and written[-1].fields["outputs"] == [x.draft]:
            written[-1].fields["outputs"] = [self.output.draft]
        else:
            self.give(x)

    def copy(self, x: "Value", result: "Value") -> None:
        shape = x.open_fact.info.shape
        if shape is None or shape.count(None) > 1:
            target = self.add(L.Shape(), x, like=TensorInfo(None, DataType.Signed32))
        else:
            target = self.constant(_indices(_target(shape)), role="shape")
        options = {"new_shape": target.data.array} if target.data else {}
        self.subgraph.emit("RESHAPE", [x, target], [result], options)

    def _infer(
        self, name: str, layer: Layer, wired: "Mapping[str, Value]", types: Sequence[TensorInfo]
    ) -> Site:
        sources = {
            slot: Handle(value.draft.fields.get("name") or slot) for slot, value in wired.items()
        }
        node = Node(name, layer, sources, tuple(info.with_shape(None) for info in types))
        site = self.subgraph.infer(node, {slot: value.fact for slot, value in wired.items()})
        if site.errors and not self.site.errors:
            raise Inexpressible(f"it takes a {layer.title} to write it, but {site.errors[0].text}")
        return site


def _is_tensor(value: object) -> bool:
    return hasattr(value, "draft")


def _is_settled(value: "Value") -> bool:
    """Whether its values are the same in every run."""
    return value.open_fact.value is not None and value.open_fact.value.dtype != object


def _target(shape: Shape) -> list[int]:
    if shape is None or shape.count(None) > 1:
        raise NotKnown
    return [-1 if size is None else size for size in shape]


def _indices(value: Any) -> Any:
    """A bound beyond 32 bits means the same as the largest one."""
    try:
        return np.asarray(np.clip(np.array(value, object), _INT32.min, _INT32.max), np.int32)
    except TypeError:
        raise NotKnown from None


export: ExportEntries[Callable[[LayerWriter], None]] = ExportEntries("TFLite", operator.load)


def both_ways(*names: str, lacks: str = "", **options: str) -> None:
    """The import and export entries of operators that their rows of `KERNELS` describe in full.

    `options` gives each option's field, and `lacks` the layer's fields that TFLite has none for.
    """
    for name in names:
        kernel = KERNELS[name]
        assert kernel.layer is not None
        operator(name)(lambda op: op.by_row(options))

        def write(op: LayerWriter, name: str = name) -> None:
            op.lacks(*lacks.split())
            op.plain(name, **{key: getattr(op.layer, field) for key, field in options.items()})

        export(kernel.layer, **kernel.fields)(write)
