"""The base of every layer: a frozen descriptor with a shape rule and a workload."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import FrozenInstanceError, dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, cast

from armviz.core.dims.dim import Whole
from armviz.core.errors import NoWorkloadError, UsageError
from armviz.core.layer.fields import Field, OnCard, fields_of
from armviz.core.layer.traits import Family, Slot, Values
from armviz.core.layer.user_layers import check_class, tidy_class
from armviz.core.tensors.dtypes import REALS, Array, DataType
from armviz.core.tensors.sizes import FieldTerm, Sizes
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import listing, suggestion

if TYPE_CHECKING:
    from armviz.core.inference.site import Site
    from armviz.core.reading import Formula, Margins, Readings


@dataclass(frozen=True)
class Example:
    """A small valid use of a layer: what its playground opens with."""

    layer: "Layer"
    inputs: Mapping[str, TensorInfo | Tensor | Array]
    """By slot. A `TensorInfo` becomes a graph input with sample data; data becomes a constant."""
    outputs: Sequence[TensorInfo] = field(default=())


class _ClassSignature:
    """Lets Jupyter's help show a layer's fields as its arguments."""

    def __get__(self, instance: object, owner: type) -> inspect.Signature:
        argument, empty = inspect.Parameter, inspect.Parameter.empty
        return inspect.Signature(
            [
                argument(name, argument.KEYWORD_ONLY, default=empty if f.required else f.default)
                for name, f in fields_of(owner).items()
            ]
        )


@dataclass(init=False, repr=False, eq=False)
class Layer:
    """A layer's descriptor, shape rule and workload. Each subclass is a frozen dataclass.

    The docstring of a subclass is its explanation for a learner.
    """

    family: ClassVar[Family] = Family.Custom
    slots: ClassVar[tuple[Slot, ...]] = (Slot("input"),)
    accepts: ClassVar[frozenset[DataType]] = REALS
    """The types that the data inputs may have."""
    values: ClassVar[Values] = Values.REAL
    keeps_axes: ClassVar[bool] = True
    """Each output axis means what that input axis means, so labels like NHWC carry over."""
    maps_values: ClassVar[bool] = False
    """With one input, each output element is one and the same function of that input element."""
    is_pointwise: ClassVar[bool] = False
    """Each output element depends only on the element at its position in each data input."""
    keeps_values: ClassVar[bool] = False
    """The output holds real values of the data inputs, or values near or between them."""
    converts_type: ClassVar[bool] = False
    """The output is the first input in another type or encoding."""
    is_boundary: ClassVar[bool] = False
    """Data enters the graph here."""
    is_state: ClassVar[bool] = False
    """Its value passes from one call of the model to the next."""
    runs_subgraphs: ClassVar[bool] = False
    in_armnn: ClassVar[bool] = True
    extra_feeds: ClassVar[tuple[str, ...]] = ()
    """Slots that `feed` turns into fields, besides those named after a field."""

    __signature__ = _ClassSignature()

    def __init_subclass__(cls) -> None:
        if cls.is_built_in():
            _make_dataclass(cls)
            return
        tidy_class(cls, Layer)
        for promise in ("maps_values", "is_pointwise", "keeps_values", "converts_type"):
            setattr(cls, promise, vars(cls).get(promise, False))  # The workload may be another.
        _make_dataclass(cls)
        check_class(cls, Layer)

    def __init__(self, *positional: object, **given: Any) -> None:
        if positional:
            raise UsageError(f"{self.kind} takes its fields by name: {listing(self.fields())}.")
        defaults, required = _defaults_and_required(cast(type, type(self)))
        self.__dict__.update(defaults)
        self._set(given)
        if not given.keys() >= required.keys():
            missing = [name for name in required if name not in given]
            raise UsageError(f"{self.kind} needs {listing(missing)}.")

    # `frozen=True` would compile these anew for each class: half the time of importing the layers.
    def __delattr__(self, name: str, value: object = None) -> NoReturn:
        if "__init__" in vars(type(self)):
            raise UsageError(f"{self.kind} needs no @dataclass: every layer is one already.")
        raise FrozenInstanceError(f"A {self.kind} cannot be changed. Use replace({name}=...).")

    if not TYPE_CHECKING:  # Type checkers would let any attribute be set.
        __setattr__ = __delattr__

    def _set(self, changes: Mapping[str, Any], *, is_fed: bool = False) -> None:
        fields = self.fields()
        for name, value in changes.items():
            if name not in fields:
                hint = suggestion(name, fields)
                if name in vars(type(self)) and not self.is_built_in():
                    hint = f"To make it one, give it a type in the class: `{name}: int = ...`."
                raise UsageError(f"{self.kind} has no field {name!r}. {hint}")
            self.__dict__[name] = fields[name].coerce(value, is_fed=is_fed)

    # The descriptor

    @classmethod
    @cache
    def fields(cls) -> dict[str, Field]:
        return fields_of(cast(type, cls))

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def title(self) -> str:
        """What to call the layer on a card."""
        field = _title_field(cast(type, type(self)))
        return self.kind if field is None else str(getattr(self, field))

    def settings(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {
            name: value
            for name, spec in self.fields().items()
            if (value := getattr(self, name)) != spec.default
        }

    def idle_fields(self) -> set[str]:
        """The fields that have no effect given the others. The form hides them."""
        return set()

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__)
        copy._set(changes)
        return copy

    def unsized(self) -> Self:
        """For an input that sets named sizes, a copy in which they are free again."""
        return self

    def term(self, name: str, *index: int, label: str = "") -> FieldTerm:
        """A field, or one entry of it, as a size that remembers where it came from."""
        value = getattr(self, name)
        for position in index:
            value = value[position]
        return FieldTerm(value, name, index, label)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__dict__ == self.__dict__

    def __hash__(self) -> int:
        return hash((type(self), *self.__dict__.values()))

    def __repr__(self) -> str:
        return f"{self.kind}({', '.join(f'{k}={v!r}' for k, v in self.settings().items())})"

    # The rules. They state faults with `site.report(...)`, or `raise Fault(...)` to stop there.

    def output_count(self) -> int:
        """By default, one for each of `output_names`, or else one."""
        return len(self.output_names()) or 1

    def output_names(self) -> Sequence[str]:
        """What each of several outputs holds. The one named "output" is the layer's result."""
        return ()

    def output_shape(self, site: "Site") -> Sizes:
        """Check the descriptor against the inputs and give the output's sizes."""
        return site.input().sizes

    def output_shapes(self, site: "Site") -> Sequence[Sizes]:
        """Override this instead for a layer with several outputs."""
        return [self.output_shape(site)]

    def output_type(self, site: "Site") -> TensorInfo | DataType:
        """Check the inputs' types and give the output's. A `TensorInfo` passes on its scale."""
        return site.common_type(site.data_inputs, self.accepts)

    def output_types(self, site: "Site") -> Sequence[TensorInfo | DataType]:
        """Override this instead if the outputs differ in type."""
        return [self.output_type(site)] * self.output_count()

    def axis_letters(self, slot: str) -> str | None:
        """What the axes of weights or another input that is not data are called: "OHWI"."""
        return None

    def changes_range(self) -> bool:
        """Whether results can leave the input's range, so that a quantized output needs a scale."""
        return False

    # Fields fed by tensors

    def feed(self, fed: Mapping[str, Any], site: "Site") -> Self:
        """The descriptor with the values of its feeding tensors (as lists) filled in.

        A field that holds sizes may get formulas here, which `term` reads like numbers.
        """
        copy = self.replace()
        copy._set(fed, is_fed=self.is_built_in())
        return copy

    def open_shapes(self, site: "Site") -> Sequence[Sizes]:
        """What is known of the outputs while a fed field waits for the run."""
        return [[None] * site.input().rank if self.keeps_axes else None] * self.output_count()

    def infer_values(self, site: "Site") -> Any:
        """The output as a (nested) list, None where unknown, if shapes alone tell it."""
        return None

    def infer_entry(self, *site_and_entries: Any) -> Any:
        """For a pointwise layer, one output element from inputs of which some are formulas.

        An input's entry may also be None, for unknown. So may the result.
        """
        return None

    def infer_corners(self, *site_and_corners: Any) -> Array | None:
        """The output's corners (see `Fact.corners`), from those of each data input."""
        return None

    # The workload

    def compute(self, *site_and_inputs: Any, **unused: Any) -> Array | Sequence[Array]:
        """The output, from the site and one read-only array a slot (None if unconnected).

        It runs only after the rules have passed, with every size in `site` known.
        """
        raise NoWorkloadError(f"{self.kind} has no workload: it gives shapes, not values.")

    def in_steps(self, site: "Site") -> Callable[..., Array] | None:
        """A `compute` that takes and gives steps, which are stored values less their offsets."""
        return None

    def macs(self, site: "Site") -> Whole:
        """The multiply-accumulates of one run. `known_dims` gives a formula for named sizes."""
        return 0

    # Tracing. Called only when every size is known.

    def reading(self, site: "Site", output: int) -> "Readings | None":
        """Which input elements each element of an output reads. None: perhaps any.

        A layer that moves data needs this only for its other inputs.
        """
        return None

    def arithmetic(self, *site_element_and_patches: Any, **unused: Any) -> "Formula | None":
        """One output element's arithmetic, from the site, the `Element` and a `Patch` a slot."""
        return None

    def margins(self, site: "Site") -> "Margins | None":
        """The padding that the layer adds, or assumes, around its first input."""
        return None

    # Building by hand

    def suited_to(self, shape: tuple[int | None, ...]) -> Self:
        """This example as someone would want it after a tensor of that shape."""
        return self

    def weight_sizes(self, site: "Site") -> dict[str, int]:
        """The sizes of the weights that are a matter of choice, such as "filters", by name."""
        return {}

    def weight_shapes(self, site: "Site", sizes: Mapping[str, int]) -> dict[str, tuple[int, ...]]:
        """By slot, the shapes of weights that have those sizes and suit the input."""
        return {}

    # Teaching

    @classmethod
    def example(cls) -> Example:
        if required := [name for name, spec in cls.fields().items() if spec.required]:
            raise UsageError(
                f"{cls.__name__} has no example. Give {listing(required)} a default, "
                "or add a classmethod example() that returns an av.Example."
            )
        names = [f"{slot.name}0" if slot.many else slot.name for slot in cls.slots]
        return Example(cls(), dict.fromkeys(names, TensorInfo((3, 4))))

    @classmethod
    def explanation(cls) -> str:
        return " ".join((cls.__doc__ or "").split("\n\n")[0].split())

    @classmethod
    def moves_data(cls) -> bool:
        return cls.values in (Values.REQUANTIZED, Values.COPIED)

    @classmethod
    @cache
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("armviz.")


@cache
def _title_field(cls: type) -> str | None:
    return next((k for k, spec in fields_of(cls).items() if spec.param.card is OnCard.TITLE), None)


@cache
def _defaults_and_required(layer_class: type) -> tuple[dict[str, Any], dict[str, Field]]:
    fields = fields_of(layer_class).items()
    return {name: f.default for name, f in fields}, {name: f for name, f in fields if f.required}


def _make_dataclass(cls: type[Layer]) -> None:
    cls.__doc__ = cls.__doc__ or " "  # Or dataclass would write one, which is no explanation.
    dataclass(cls, init=False, repr=False, eq=False)
