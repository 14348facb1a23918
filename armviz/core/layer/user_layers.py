"""Takes a user's layer class in the forms that people write it, or says what is wrong with it."""

import dataclasses
import difflib
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from armviz.core.errors import UsageError
from armviz.core.layer.traits import Family, Slot
from armviz.core.tensors.dtypes import data_type
from armviz.core.text import listing

if TYPE_CHECKING:
    from armviz.core.layer.base import Layer

_RULES = ("output_shape", "output_shapes", "output_type", "output_types", "macs")


def tidy_class(cls: "type[Layer]", base: type) -> None:
    """Bring the class body into the engine's form, before it becomes a dataclass."""
    if "__init__" in vars(cls):
        raise UsageError(f"{cls.__name__} needs no __init__: write each field as `size: int = 3`.")
    _tidy_fields(cls, reserved=dir(base))
    slots: Any = cls.slots
    slots = [slots] if isinstance(slots, str | Slot) else slots
    cls.slots = tuple(slot if isinstance(slot, Slot) else Slot(str(slot)) for slot in slots)
    cls.family, cls.accepts = Family(cls.family), frozenset(map(data_type, cls.accepts))
    cls.in_armnn = False


def _tidy_fields(cls: type, reserved: list[str]) -> None:
    annotated = inspect.get_annotations(cls)
    for name, value in list(vars(cls).items()):
        is_param = isinstance(value, dataclasses.Field)
        if is_param and name not in annotated:
            raise UsageError(f"{cls.__name__}.{name} needs a type, as in `{name}: int = ...`.")
        if name in annotated and is_param:
            value.default = _immutable(value.default)
        elif name in annotated:
            setattr(cls, name, _immutable(value))
    for name, hint in annotated.items():
        if name in reserved and "ClassVar" not in str(hint):
            raise UsageError(
                f"{cls.__name__} cannot have a field named {name}, since every layer has a {name} "
                "of its own. Rename the field; or to set the layer's, leave out the annotation."
            )


def _immutable(default: Any) -> Any:
    if isinstance(default, np.ndarray):
        default = default.tolist()
    if isinstance(default, dict | set):
        raise UsageError(f"A field's default is a number, flag, text or list, not {default!r}.")
    return tuple(map(_immutable, default)) if isinstance(default, list | tuple) else default


def check_class(cls: "type[Layer]", base: type) -> None:
    """Raise now for what would otherwise fail at the layer's first use."""
    cls.fields()
    names = [slot.name for slot in cls.slots]
    if len(set(names)) < len(names) or any(slot.many for slot in cls.slots[:-1]):
        raise UsageError(
            f"{cls.__name__}'s slots need distinct names, and only the last may be `many`, "
            f"but they are {listing(names)}."
        )
    for rule in _RULES:
        _check_arguments(cls, rule, ["site"])
    if not any(slot.many for slot in cls.slots):
        _check_arguments(cls, "compute", ["site", *names])
    inherited = [name for name in (*_RULES, "compute") if getattr(cls, name) is vars(base)[name]]
    for name, value in vars(cls).items():
        is_new = inspect.isfunction(value) and not name.startswith("_") and not hasattr(base, name)
        if is_new and (close := difflib.get_close_matches(name, inherited, n=1, cutoff=0.85)):
            raise UsageError(f"armviz never calls {cls.__name__}.{name}. Did you mean {close[0]}?")


def _check_arguments(cls: type, method: str, arguments: list[str]) -> None:
    try:
        inspect.signature(getattr(cls, method)).bind("self", *arguments)
    except TypeError:
        wanted = ", ".join(["self", *arguments])
        raise UsageError(f"{cls.__name__}.{method} must take ({wanted}).") from None
