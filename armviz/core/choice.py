"""Enums that behave as their own names."""

from enum import StrEnum
from typing import Self

from armviz.core.errors import UsageError
from armviz.core.text import listing


class Choice(StrEnum):
    """An enum whose members equal their names, and which takes those names in any case."""

    __hash__ = str.__hash__  # Enum's own runs in Python, and data types are hashed constantly.

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    @classmethod
    def _missing_(cls, value: object) -> Self:
        wanted = str(value).strip().casefold()
        for member in cls:
            if wanted in (member.name.casefold(), member.value.casefold()):
                return member
        raise UsageError(f"{value!r} is not a {cls.__name__}. Choose from {listing(cls, 'or')}.")

    def __repr__(self) -> str:
        return repr(self.value)
