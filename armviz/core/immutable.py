"""Dataclasses that inference and the readers make by the thousand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(*, eq: bool = True) -> Callable[[Class], Class]:
    """Frozen for the type checker alone. One that is frozen at run time is far slower to make."""
    return dataclass(slots=True, eq=eq, unsafe_hash=eq)  # type: ignore[return-value]
