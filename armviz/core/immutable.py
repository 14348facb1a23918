"""Dataclasses that inference and the readers make by the thousand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)
Instance = TypeVar("Instance")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(*, eq: bool = True) -> Callable[[Class], Class]:
    """Frozen for the type checker alone. One that is frozen at run time is far slower to make."""
    return dataclass(slots=True, eq=eq, unsafe_hash=eq)  # type: ignore[return-value]


def replaced(original: Instance, **changes: object) -> Instance:
    """`dataclasses.replace` for an `immutable`, without its look at each field's definition."""
    kind: Any = type(original)
    copy: Instance = kind(*_field_getter(kind)(original))
    for name, value in changes.items():
        setattr(copy, name, value)
    return copy


@cache
def _field_getter(kind: Any) -> Callable[[Any], tuple[Any, ...]]:
    return attrgetter(*kind.__match_args__)
