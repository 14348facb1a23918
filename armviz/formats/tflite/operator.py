"""One TFLite operator, as its import entry sees it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from armviz.core.inference.diagnostics import Code
from armviz.core.ir.network import Network
from armviz.core.layer.node import Origin
from armviz.core.layer.record import Flaw
from armviz.core.tensors.dtypes import FLOATS, DataType
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.importer.entries import Entries, FileTensor, Operator, Unsupported, Use
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.tflite.litert.kernel import KERNELS, Kernel
from armviz.formats.tflite.options import OPTIONS
from armviz.formats.tflite.schema import SCHEMA

if TYPE_CHECKING:
    from armviz.formats.tflite.reader import TfliteBuilder

# These repeat what the tensors say, or choose among integer kernels for one real result.
_NEED_NO_READING = frozenset(
    {
        *("asymmetric_quantize_inputs", "pot_scale_int16", "quantized_bias_type"),
        *("in_data_type", "out_data_type", "output_type", "out_type", "idx_out_type"),
        *("depth_multiplier", "new_shape", "num", "num_splits", "values_count", "validate_indices"),
    }
)
_HYBRID = frozenset(
    {
        *("CONV_2D", "FULLY_CONNECTED", "EMBEDDING_LOOKUP"),
        *("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM", "SVDF"),
        *("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN"),
    }
)


class TfliteOperator(Operator):
    builder: "TfliteBuilder"

    def __init__(
        self, builder: "TfliteBuilder", table: Table, subgraph: int, index: int, namespace: int
    ) -> None:
        inputs, outputs = (
            builder.keys(subgraph, namespace, indices) for indices in (table.inputs, table.outputs)
        )
        names = tuple([builder.tensor_name(key) for key in outputs if key])
        kind = builder.file.operator_name(table.opcode_index)
        self._options: Table | None = table.builtin_options or table.builtin_options_2
        count, has_options = len(builder.file.subgraphs), self._options is not None
        origin = Origin(kind, index, subgraph, names, count, has_options=has_options)
        name = names[0] if names else f"{origin.operator.lower()}_{index}"
        super().__init__(builder, name, origin, inputs, outputs)
        self._table, self._namespace = table, namespace
        self._read: set[str] = set()
        self.version = builder.file.operator_versions[table.opcode_index]

    @property
    def kernel(self) -> Kernel:
        return KERNELS[self.type]

    def by_row(self, options: Mapping[str, str]) -> Use:
        """The layer that its row of `KERNELS` describes, with a field for each option."""
        kernel = self.kernel
        assert kernel.layer is not None
        inputs = {port.name: self[index] for index, port in enumerate(kernel.inputs)}
        fields = {field: self.option(name) for name, field in options.items()}
        return self.layer(kernel.layer, **inputs, **kernel.fields, **fields)

    def refuse(self, code: Code, text: str, remedy: str = "") -> None:
        """Give the layer an error. The text goes on from the operator's name."""
        self.flaws.append(Flaw(code, f"in TFLite, {self.type} {text}", remedy))

    def warn(self, text: str, remedy: str) -> None:
        """Say that LiteRT departs from what the file asks for."""
        self.flaws.append(Flaw(Code.RUNTIME_DEPARTS, text, remedy, is_error=False))

    def optional(self, index: int) -> FileTensor | None:
        operand = super().optional(index)
        return self._as_signed(operand) if operand and self.type in _HYBRID else operand

    def _as_signed(self, weights: FileTensor) -> FileTensor:
        """Early converters put the int8 weights of a float operator in uint8 tensors."""
        held = weights.tensor
        if held is None or held.info.dtype is not DataType.QAsymmU8:
            return weights
        if (output := self.declared()) is None or output.dtype not in FLOATS:
            return weights
        info = TensorInfo(None, "QSymmS8", held.info.scale, 0, held.info.quantization_dim)
        name = self.builder.tensor_name(weights.key)  # type: ignore[arg-type]
        return self.builder.add_constant(name, held.array.view(np.int8), info)

    @property
    def has_options(self) -> bool:
        return self._options is not None

    def has_option(self, name: str) -> bool:
        return self._options is not None and name in self._options.defaults

    def option(self, name: str) -> Any:
        """A builtin option by its name in the schema. An enum is its member's name."""
        self._read.add(name)
        return self.peek(name)

    def peek(self, name: str) -> Any:
        """The same, for a check. If no entry reads the option, it still makes a StandIn."""
        value = getattr(self._options, name) if self.has_option(name) else _default(name)
        return value.tolist() if isinstance(value, np.ndarray) else value

    def custom_options(self) -> dict[str, Any]:
        """The options of a custom operator, if they are a FlexBuffer map of plain values."""
        from armviz.formats.tflite.flexbuffer import read_map

        return read_map(self.custom_bytes())

    def custom_bytes(self) -> bytes:
        table = self._table
        if table.large_custom_options_offset > 1:
            start, size = table.large_custom_options_offset, table.large_custom_options_size
            return self.builder.file.span(start, size).tobytes()
        return bytes(table.custom_options)

    def intermediates(self) -> list[TensorInfo | None]:
        """The quantization of the tensors inside an integer LSTM."""
        keys = self.builder.keys(self.origin.subgraph, self._namespace, self._table.intermediates)
        return [key and self.builder.declared(key) for key in keys]

    def subgraph(self, option: str) -> Network:
        """The subgraph that an option names. Its inputs and outputs keep their order."""
        return self.builder.subgraph(self.option(option), self.name)

    def check_all_read(self) -> None:
        for name, default in self._options.defaults.items() if self._options else ():
            if name not in self._read and name not in _NEED_NO_READING:
                value = getattr(self._options, name)
                if value.size if isinstance(value, np.ndarray) else value != default:
                    raise Unsupported(f"the option {name} = {value} is not implemented")


def _default(name: str) -> Any:
    """An option's value when the operator lacks its table of options."""
    for table, fields in OPTIONS.values():
        if f" {name}:" in f" {fields}":
            return SCHEMA.table(f"{table}Options").defaults[name]
    raise Unsupported(f"it has no option {name}")


operator: Entries[TfliteOperator] = Entries("armviz.formats.tflite.operators")
