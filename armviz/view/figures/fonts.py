"""Text in figures, in a font that has its characters."""

import warnings
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.font_manager import findfont, findSystemFonts, fontManager, get_font
from matplotlib.text import Text
from matplotlib.textpath import text_to_path


class Label(Text):
    """Text that falls back on other installed fonts, and failing those shows `instead`.

    An SVG gets the true text even so, since its viewer draws it with fonts of its own.
    """

    def __init__(self, x: float, y: float, text: str, instead: str = "", **style: Any) -> None:
        super().__init__(x, y, text, **style)
        self._true_text: str | None = None
        if text.isascii():
            return
        own = _characters_in(findfont(self.get_fontproperties()))
        others = [_family_with(c) for c in text if not c.isascii() and ord(c) not in own]
        self.set_fontfamily([*self.get_fontfamily(), *dict.fromkeys(filter(None, others))])
        if None in others:
            self._true_text = text
            self.set_text(instead or legible(text))

    @property
    def width(self) -> float:
        """In points, with no need of a figure."""
        font = self.get_fontproperties()
        return text_to_path.get_text_width_height_descent(self.get_text(), font, ismath=False)[0]

    def draw(self, renderer: RendererBase) -> None:
        is_svg = isinstance(getattr(renderer, "_renderer", renderer), RendererSVG)
        if self._true_text is None or not is_svg:
            super().draw(renderer)
            return
        shown = self.get_text()
        self.set_text(self._true_text)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does")
                super().draw(renderer)
        finally:
            self.set_text(shown)


def legible(text: str) -> str:
    r"""Spell out as `\u5377` each character that would be drawn as an empty box."""
    return "".join(
        c if c.isascii() or _family_with(c) else c.encode("unicode_escape").decode() for c in text
    )


def _family_with(character: str) -> str | None:
    _add_new_fonts()
    families = _families(len(fontManager.ttflist)).items()
    return next((name for name, path in families if ord(character) in _characters_in(path)), None)


@cache
def _families(font_count: int) -> dict[str, str]:
    """Each family's plainest font, sans-serif first. A font that is added changes the key."""
    families: dict[str, str] = {}
    for font in sorted(
        fontManager.ttflist,
        key=lambda f: ("Sans" not in f.name, f.style != "normal", f.weight != 400, f.name),
    ):
        if "LastResort" not in font.name.replace(" ", ""):  # Its glyphs are the boxes.
            families.setdefault(font.name, font.fname)
    return families


@cache
def _add_new_fonts() -> None:
    """matplotlib lists the system's fonts once, and never sees those that are installed later."""
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):  # One that it cannot read, such as a bitmap font.
            fontManager.addfont(path)


@cache
def _characters_in(path: str) -> frozenset[int]:
    try:
        return frozenset(get_font(path).get_charmap())
    except (OSError, RuntimeError):  # It has been removed since it was listed.
        return frozenset()
