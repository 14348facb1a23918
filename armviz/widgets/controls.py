"""The ipywidgets control that fits each kind of field."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import ipywidgets

from armviz.core.choice import Choice
from armviz.core.fields import Field, with_entry
from armviz.core.shapes import Shape
from armviz.view.wording import number
from armviz.widgets.kit import Kit
from armviz.widgets.typing_in import as_text, parse_value

Change: TypeAlias = Callable[[Any], Any]
"""Makes a field's new value from its present one."""

_MOST_SLIDER_ROWS, _MOST_TOGGLE_CHARACTERS = 8, 46
_LARGEST_EXACT = 2**53


@dataclass(frozen=True)
class Setting:
    """What a control's build depends on, besides its field. A change in it rebuilds the form."""

    length: int | None
    """Of a list that gets a row for each entry."""
    labels: tuple[str, ...]
    rank: int
    fed_by: str | None
    sizes: Shape = dataclasses.field(default=None, compare=False)
    """The first input's, which a per-axis slider reaches just past."""


def setting_for(
    field: Field, value: Any, labels: list[str], sizes: Shape, fed_by: str | None
) -> Setting:
    by_entry = field.base is int and (field.pairs or field.open_entries or field.param.per_axis)
    by_entry = by_entry and value is not None and len(value) <= _MOST_SLIDER_ROWS
    by_entry = by_entry and (field.pairs or (field.depth == 1 and None not in value))
    length = len(value) if by_entry else None
    fits = length == len(labels) and (field.param.per_axis or field.name == "shape")
    return Setting(
        length, tuple(labels) if fits else (), len(labels), fed_by, sizes if fits else None
    )


class Control:
    """One field's widgets. `show` sets them from a value; using them calls `edit`."""

    def __init__(
        self, kit: Kit, field: Field, setting: Setting, edit: Callable[[Change, object], None]
    ) -> None:
        self._kit, self._field, self._setting, self._edit = kit, field, setting, edit
        self._setters: list[Callable[[Any], None]] = []
        self._showing = False
        self.hint: Any = None
        children, kind = self._build()
        classes = "armviz-field", f"armviz-field-{field.name}", f"armviz-{kind}"
        self.widget = kit.make(ipywidgets.Box, *classes, children=children)

    def show(self, value: Any) -> None:
        self._showing = True
        try:
            for setter in self._setters:
                setter(value)
        finally:
            self._showing = False

    def _build(self) -> tuple[list[Any], str]:
        field = self._field
        if self._setting.fed_by is not None or not _is_editable(field.base):
            return [self._name(), self._read_only()], "line"
        if self._setting.length is not None:
            return self._entries(self._setting.length), "list"
        if field.depth or field.base is str:
            return [self._name(), self._text()], "line"
        if issubclass(field.base, Choice) or (field.base is bool and field.optional):
            return [self._name(), self._choice()], "line"
        if field.base is bool:
            return [self._flag()], "flag"
        widgets = [self._name(), *self._number()]
        if field.optional:
            widgets += self._left_out(widgets[-1])
        if field.param.stored:
            self.hint = self._kit.label("", "", "armviz-hint")
            widgets.append(self.hint)
        return widgets, "wide" if field.param.stored else "line"

    def _name(self) -> Any:
        return self._kit.label(self._field.name, self._field.param.doc)

    def _bind(
        self,
        widget: Any,
        shown: Callable[[Any], Any],
        changed: Callable[[Any, Any], Any],
        *,
        drags: bool = False,
    ) -> Any:
        """The widget holds `shown(value)`; using it sets the field to `changed(value, new)`."""

        def on_change(change: Any) -> None:
            if not self._showing:
                self._edit(lambda value: changed(value, change.new), widget if drags else None)

        self._setters.append(lambda value: setattr(widget, "value", shown(value)))
        widget.observe(on_change, "value")
        return widget

    def _read_only(self) -> Any:
        label = self._kit.label("", "", "armviz-hint")
        source = f"  ← {self._setting.fed_by}" if self._setting.fed_by else ""
        self._setters.append(lambda value: setattr(label, "value", as_text(value) + source))
        return label

    def _text(self) -> Any:
        hint = "left out" if self._field.optional else ""
        box = self._kit.make(
            ipywidgets.Text, continuous_update=False, placeholder=hint, tooltip=self._field.name
        )
        return self._bind(box, as_text, lambda _, text: parse_value(self._field, text))

    def _flag(self) -> Any:
        name, doc = self._field.name, self._field.param.doc
        box = self._kit.make(ipywidgets.Checkbox, description=name, tooltip=doc, indent=False)
        return self._bind(box, bool, lambda _, new: new)

    def _choice(self) -> Any:
        field = self._field
        members: Any = (True, False) if field.base is bool else field.param.choices or field.base
        options = [(str(member), member) for member in members]
        if field.optional:
            options.insert(0, ("auto" if field.base is bool else "None", ""))
        fits = sum(len(text) + 2 for text, _ in options) <= _MOST_TOGGLE_CHARACTERS
        widget = self._kit.make(
            ipywidgets.ToggleButtons if fits else ipywidgets.Dropdown, options=options
        )
        offered = [value for _, value in options]

        def shown(value: Any) -> Any:
            return value if value in offered else "" if value is None else None

        return self._bind(widget, shown, lambda _, new: None if new == "" else new)

    def _number(self, *index: int) -> list[Any]:
        """A slider over the likely values, and a box that takes any."""
        kit, whole = self._kit, self._field.base is int
        name = self._field.name + "".join(f"[{position}]" for position in index)
        entry = f"armviz-entry{''.join(f'-{position}' for position in index)}"
        slider = kit.make(
            ipywidgets.IntSlider if whole else ipywidgets.FloatSlider, readout=False, tooltip=name
        )
        box = kit.make(ipywidgets.IntText if whole else ipywidgets.FloatText, entry, tooltip=name)

        def shown(value: Any) -> Any:
            for position in index:
                value = value[position]
            return _within_json(value or 0)

        ends: list[tuple[float, float]] = []

        def stretch(value: Any) -> None:
            # The ends stay put while the value is between them, or the handle would run away.
            if not ends or not ends[0][0] <= shown(value) <= ends[0][1]:
                ends[:] = [(low, high)] = [self._span(shown(value), *index)]
                with slider.hold_sync(), slider.hold_trait_notifications():
                    slider.min, slider.max, slider.value = low, high, shown(value)
                    slider.step = 1 if whole else 10 ** math.floor(math.log10((high - low) / 50))

        self._setters.append(stretch)
        for widget in (slider, box):
            self._bind(
                widget, shown, lambda v, new: with_entry(v, index, new), drags=widget is slider
            )
        return [slider, box]

    def _span(self, value: float, *index: int) -> tuple[float, float]:
        field, rank = self._field, self._setting.rank
        if field.param.span is not None:
            low, high = field.param.span
        elif field.param.is_axis:
            low, high = -rank - 1, rank + 1
        else:
            size = (self._setting.sizes[index[0]] or 0) if index and self._setting.sizes else 0
            high = max(
                8 if field.base is int else 1, 2 * abs(value), min(size, 62) + 2 * bool(size)
            )
            low = -high if field.param.low is None else min(field.param.low, 0)
        low, high = min(low, value), max(high, value)
        return (int(low), int(high)) if field.base is int else (low, high)

    def _left_out(self, box: Any) -> list[Any]:
        """The box is blank while the field is None. One that may be left out gets a switch too."""
        self._setters.append(
            lambda value: (box.add_class if value is None else box.remove_class)("armviz-unset")
        )
        if self._field.required:
            return []
        auto = self._kit.make(ipywidgets.Checkbox, description="auto", indent=False)
        return [self._bind(auto, lambda v: v is None, lambda _, on: None if on else box.value)]

    def _entries(self, length: int) -> list[Any]:
        kit, field = self._kit, self._field
        if field.pairs:
            sides = [kit.label(side, "", "armviz-side") for side in ("before", "after")]
            heading = [self._name(), *sides, *self._resizers()]
        else:
            heading = [self._name(), self._text()]
        rows = [kit.row(heading, "armviz-heading")]
        for position in range(length):
            name = self._setting.labels[position] if self._setting.labels else ""
            label = kit.label(
                name if name.isalpha() else f"axis {name}" if name else f"[{position}]"
            )
            sides_of = [(position, 0), (position, 1)] if field.pairs else [(position,)]
            numbers = [widget for index in sides_of for widget in self._number(*index)]
            rows.append(
                kit.row([label, *numbers], "armviz-pair" if field.pairs else "armviz-single")
            )
        return rows

    def _resizers(self) -> list[Any]:
        buttons = []
        changes: list[tuple[str, str, Change]] = [
            ("−", "Remove the last pair", lambda value: value[:-1]),
            ("+", "Add a pair", lambda value: (*value, (0, 0))),
        ]
        for text, tooltip, change in changes:
            buttons.append(self._kit.make(ipywidgets.Button, description=text, tooltip=tooltip))
            buttons[-1].on_click(lambda _, change=change: self._edit(change, None))
        return buttons


def _is_editable(base: type) -> bool:
    return base in (int, float, bool, str) or issubclass(base, Choice)


def _within_json(value: float) -> float:
    """JSON has no NaN or infinity, and the browser no exact integer past 2^53."""
    if isinstance(value, int):
        return min(max(value, -_LARGEST_EXACT), _LARGEST_EXACT)
    return 0.0 if math.isnan(value) else min(max(value, -3.4e38), 3.4e38)


def stored_hint(stored: float, real: float) -> str:
    return f"stored {number(stored)} = real {number(real, 4)}"
