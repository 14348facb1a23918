"""Wording shared by messages, cards and tables."""

import difflib
from collections.abc import Iterable


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shorten(text: str, width: int) -> str:
    """Cut the middle out. For the name of a layer or an output, use `names.short_name`."""
    text = printable(text)
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return f"{text[:head]}…{text[len(text) - (width - 1 - head) :]}"


def listing(items: Iterable[object], conjunction: str = "and", most: int | None = None) -> str:
    """`a, b and c`; or if there are more than `most`, `a, b and 5 more`."""
    words = [str(item) for item in items] or ["none"]
    if most is not None and len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 error`, `2 errors`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def byte_size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """The closing sentence of a message about a name that does not exist."""
    names = list(known)
    if close := difflib.get_close_matches(wrong, names[:2000], n=1):
        return f"Did you mean {close[0]!r}?"
    if not names:
        return "There are none."
    return (
        f"Choose from {listing(names, 'or')}." if len(names) <= 24 else f"There are {len(names)}."
    )


class Names(set[str]):
    """Names that are taken."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        super().__init__(taken)
        self._numbers: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        """Take the wanted name, or that with the next free number."""
        name = wanted
        while name in self:
            self._numbers[wanted] = number = self._numbers.get(wanted, 1) + 1
            name = f"{wanted}_{number}"
        self.add(name)
        return name
