"""What an import entry works with: one operator of a file, its operands, and the layer it makes."""

import importlib
import math
import pkgutil
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeAlias, TypeVar

from armviz.core.budget import memory_budget
from armviz.core.immutable import immutable, replaced
from armviz.core.inference.diagnostics import Code
from armviz.core.layer.base import Layer
from armviz.core.layer.node import MAX_SLOTS, Origin, by_slot
from armviz.core.layer.record import Flaw
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.shapes import Shape, format_shape
from armviz.core.tensors.tensor import Tensor, TensorInfo

if TYPE_CHECKING:
    from armviz.formats.importer.builder import NetworkBuilder


class Unsupported(Exception):  # noqa: N818 - not an error: the operator becomes a StandIn
    """Its text ends the warning "armviz cannot compute Resize: ...", so it names the setting."""


class Invalid(Unsupported):
    """The operator breaks its format's rules, and no layer can show how. Its StandIn has an error.

    The text gives the rule and then the numbers: "pads needs 4 entries, but has 3".
    """

    def __init__(self, text: str, code: Code = Code.ATTRIBUTE) -> None:
        super().__init__(text)
        self.code = code


Asked: TypeAlias = Literal["facts", "values", "place"]
"""What an entry may go by besides its operator's settings: its inputs, or its place in the file."""


class FileTensor:
    """A tensor that an operator reads."""

    __slots__ = ("_builder", "key", "position")

    def __init__(
        self, builder: "NetworkBuilder", key: Hashable, position: int | None = None
    ) -> None:
        self._builder, self.key = builder, key
        self.position = position
        """Among the operator's inputs, if it is one."""

    @property
    def tensor(self) -> Tensor | None:
        """Its stored values with their info, if it is a constant."""
        self._builder.asked.add("values")
        return self._builder.constant(self.key)

    @property
    def value(self) -> Array | None:
        """Its stored values, if it is a constant."""
        tensor = self.tensor
        return None if tensor is None else tensor.array

    def constant(self, what: str) -> Array:
        """Its stored values, where only a constant will do."""
        if (value := self.value) is None:
            raise Unsupported(f"{what} is computed, and only a constant is implemented")
        return value

    @property
    def info(self) -> TensorInfo:
        fact = self._builder.fact(self.key)
        if not fact.typed:
            raise Unsupported("the data type of an input is unknown")
        return fact.info

    @property
    def dtype(self) -> DataType:
        return self.info.dtype

    @property
    def shape(self) -> Shape:
        """As inferred at the file's own input sizes. None, or a None in it, where unknown."""
        return self._builder.fact(self.key).info.shape

    @property
    def rank(self) -> int:
        if (shape := self.shape) is None:
            raise Unsupported("the rank of an input is unknown")
        return len(shape)


@immutable(eq=False)
class Use:
    """A layer with its inputs: what an entry makes of an operator."""

    layer: Layer
    inputs: dict[str, FileTensor]
    types: tuple[TensorInfo | DataType | None, ...] = ()
    outputs: Sequence[int | None] | None = None
    field_tensors: tuple[tuple[str, str], ...] = ()
    updates: tuple[tuple[int, FileTensor], ...] = ()

    def updating(self, first: int, *variables: FileTensor) -> Self:
        """With the outputs from `first` on as the new values of these tensors, in their types."""
        types = (*[None] * first, *(variable.info for variable in variables))
        return replaced(self, types=types, updates=tuple(enumerate(variables, first)))

    def declaring(self, *types: TensorInfo | DataType | None) -> Self:
        """With these types, and any scales, declared for the layer's outputs."""
        return replaced(self, types=types)

    def giving(self, *outputs: int | None) -> Self:
        """With the operator's outputs taken from these of the layer, in place of 0, 1, 2..."""
        return replaced(self, outputs=outputs)


class Operator:
    """One operator of a file. Each format adds its way to read options or attributes."""

    def __init__(
        self,
        builder: "NetworkBuilder",
        name: str,
        origin: Origin,
        input_keys: Sequence[Hashable | None],
        output_keys: Sequence[Hashable | None],
    ) -> None:
        self.builder, self.name, self.origin = builder, name, origin
        self.type = origin.operator
        """The file's name for the kind of operator: CONV_2D, or Conv."""
        self.input_keys, self.output_keys = input_keys, output_keys
        self.reads = input_keys
        """Its inputs, and any tensors that its subgraphs capture."""
        self.given_by_steps: dict[int, FileTensor] = {}
        self.flaws: list[Flaw] = []
        """What is wrong in the file and would not show on the layer. Anyone may add to it."""

    def __getitem__(self, index: int) -> FileTensor:
        """A required input."""
        if (operand := self.optional(index)) is None:
            raise Invalid(f"{self.type} needs input {index}, but has none", Code.INPUT_COUNT)
        return operand

    def optional(self, index: int) -> FileTensor | None:
        key = self.input_keys[index] if index < len(self.input_keys) else None
        return None if key is None else FileTensor(self.builder, key, index)

    @property
    def inputs(self) -> list[FileTensor | None]:
        return [self.optional(index) for index in range(len(self.input_keys))]

    @property
    def output_count(self) -> int:
        return len(self.output_keys)

    def declared(self, index: int = 0) -> TensorInfo | None:
        """What the file says of an output."""
        key = self.output_keys[index] if index < self.output_count else None
        return None if key is None else self.builder.declared(key)

    def uses_output(self, index: int) -> bool:
        """Whether anything reads this output."""
        return index < self.output_count and self.output_keys[index] in self.builder.needed

    def layer(self, kind: Callable[..., Layer], /, *inputs: FileTensor | None, **named: Any) -> Use:
        """A layer with these inputs, by position or slot name, and these fields.

        An operand given for a field becomes that field's value if it is a constant, and otherwise
        feeds it. None leaves a slot free and a field at its default.
        """
        fields = getattr(kind, "target", kind).fields()  # type: ignore[union-attr]
        settings, wired, field_tensors = {}, {}, []
        for name, given in named.items():
            if not isinstance(given, FileTensor):
                if given is not None or (name in fields and fields[name].required):
                    settings[name] = given
            elif name in fields and (tensor := given.tensor) is not None and _is_short(tensor):
                value = tensor.array
                single = fields[name].depth == 0 and value.size == 1
                settings[name] = value.item() if single else value.tolist()
                field_tensors.append((name, given.dtype))
            else:
                wired[name] = given
                if name in fields and fields[name].required:
                    settings[name] = () if fields[name].depth else 1  # Until the feed is known.
        layer = _layer_with(kind, settings)
        return Use(layer, by_slot(layer, inputs, wired), field_tensors=tuple(field_tensors))

    def constant(self, role: str, array: Array, info: TensorInfo | None = None) -> FileTensor:
        """A constant that the file does not hold as a tensor, named after the operator."""
        return self.builder.add_constant(f"{self.name}_{role}", array, info)

    def step(self, role: str, use: Use, gives: int | None = None) -> FileTensor:
        """The output of a layer put before the operator's own, where one layer cannot do.

        With `gives`, it is also that output of the operator.
        """
        result = self.steps(role, use)[(use.outputs and use.outputs[0]) or 0]
        if gives is not None and gives < self.output_count:
            self.given_by_steps[gives] = result
        return result

    def steps(self, role: str, use: Use) -> list[FileTensor]:
        """Every output of such a layer."""
        return self.builder.add_step(f"{self.name}_{role}", use, self.origin)

    def encoded(self) -> tuple[bytes, int]:
        """The data and version for its `Record`."""
        return b"", 0

    def check_all_read(self) -> None:
        """Raise `Unsupported` if the entry ignored a setting."""


def _layer_with(kind: Callable[..., Layer], settings: dict[str, Any]) -> Layer:
    """Descriptors never change, and models repeat a few of them many times."""
    plain: dict[str, object] = {}
    for name, value in settings.items():
        if type(value) in (list, tuple) and set(map(type, value)) <= {int}:
            plain[name] = tuple(value)
        elif isinstance(value, (int, str)) or (type(value) is float and value):  # −0.0 equals 0.0.
            plain[name] = value
        else:
            return kind(**settings)
    return _shared_layer(kind, **plain)


@lru_cache(maxsize=1024, typed=True)
def _shared_layer(kind: Callable[..., Layer], /, **settings: object) -> Layer:
    return kind(**settings)


def _is_short(tensor: Tensor) -> bool:
    """Whether it fits in a field. As nested lists, even an empty array can be huge."""
    return math.prod(filter(None, tensor.held.shape)) <= MAX_SLOTS


Op = TypeVar("Op", bound=Operator)
Entry = TypeVar("Entry", bound=Callable[..., Use])


class Entries(Generic[Op]):
    """A format's table of import entries, which the modules of one package fill."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._entries: dict[str, Callable[[Op], Use]] = {}
        self._loaded = False

    def __call__(self, *names: str) -> Callable[[Entry], Entry]:
        """Decorator: the entry for the operators with these names."""

        def register(entry: Entry) -> Entry:
            self._entries.update(dict.fromkeys(names, entry))
            return entry

        return register

    def load(self) -> None:
        if not self._loaded:
            for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__):
                importlib.import_module(f"{self._package}.{module.name}")
            self._loaded = True

    @cached_property
    def table(self) -> dict[str, Callable[[Op], Use]]:
        self.load()
        return self._entries


def check_unpacked_size(shape: tuple[int, ...], itemsize: int) -> None:
    """For sparse or packed values, whose size the file's own does not bound."""
    if math.prod(shape) * itemsize > memory_budget():
        raise Unsupported(f"{format_shape(shape)} values would not fit in the memory budget")
