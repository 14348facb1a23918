"""The ipywidgets control that fits each kind of field."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import ipywidgets

from armviz.core.choice import Choice
from armviz.core.dims.dim import Dim
from armviz.core.errors import ArmvizError
from armviz.core.layer.fields import Field, with_entry
from armviz.core.tensors.shapes import Shape, parse_sizes
from armviz.widgets.form.binding import Binding
from armviz.widgets.form.factory import Label, WidgetFactory
from armviz.widgets.form.parsing import as_text, parse_number, parse_value
from armviz.widgets.form.sliders import Ends, SliderScale, likely_span
from armviz.widgets.kernel_loop import Callback

Change: TypeAlias = Callable[[Any], Any]
"""Makes a field's new value from its present one."""
Act: TypeAlias = Callable[[Callback, object], None]
"""Runs a step on the kernel's loop, then paints. Its second argument names the slider dragged."""

Maker: TypeAlias = Callable[..., Any]
"""Makes a widget, given its value. To set that afterwards would cost another message."""

_MOST_SLIDER_ROWS, _MOST_TOGGLE_CHARACTERS = 8, 46


@dataclass(frozen=True)
class Setting:
    """A field's value, and what else its control shows."""

    value: Any
    labels: tuple[str, ...] = ()
    """The names of the first input's axes."""
    sizes: Shape = None
    """The first input's, which a per-axis slider reaches just past."""
    fed_by: str | None = None
    hint: str = ""
    is_faulty: bool = False
    names: Mapping[int, Dim] | None = None
    """Only an Input's shape takes names: those that it has, by axis."""


class _Row(NamedTuple):
    """Widgets that are made and closed together, and what brings them up to date."""

    factory: WidgetFactory
    widgets: list[Any]
    setters: list[Callable[[Any], None]]


class Control:
    """One field's widgets, in a box that is empty while the field is hidden.

    ipywidgets draws again every child after the first that changes, which would take the focus and
    what is being typed. So the box stays, and rows come and go only at its end.
    """

    def __init__(
        self, factory: WidgetFactory, field: Field, act: Act, edit: Callable[[Change], None]
    ) -> None:
        self._factory, self._field, self._act, self._edit = factory, field, act, edit
        self.box: Any = None
        self._setting = Setting(None)
        self._kind: str | None = None
        self._rows: list[_Row] = []
        self._refused: Binding | None = None
        self._refusal: Any = None

    def show(self, setting: Setting | None) -> None:
        if setting is None or repr(setting.value) != repr(self._setting.value):
            self._drop_refusal()
        self._setting = setting or Setting(None)
        kind = self._kind_for(setting) if setting else None
        count = 1 + self._entry_count() if kind else 0
        kept = count if kind == self._kind else 0
        self._kind, self._rows, spare = kind, self._rows[:kept], self._rows[kept:]
        while len(self._rows) < count:
            self._rows.append(_Row(WidgetFactory(self._factory), [], []))
            position = len(self._rows) - 2
            self._rows[-1].widgets.extend(self._head() if position < 0 else [self._entry(position)])
        for setter in (setter for row in self._rows for setter in row.setters):
            setter(self._setting.value)
        marks = ["field", f"field-{self._field.name}", kind] if kind else []
        marks += ["faulty"] * self._setting.is_faulty + ["refused"] * bool(self._refused)
        classes = [f"armviz-{mark}" for mark in marks]
        children = [widget for row in self._rows for widget in row.widgets]
        children += [self._refusal] * bool(self._refused)
        self.box = self.box or self._factory.make(ipywidgets.Box, *classes, children=children)
        with self.box.hold_sync():
            self.box._dom_classes, self.box.children = classes, children
        for row in spare:
            row.factory.close()

    @property
    def is_shown(self) -> bool:
        return bool(self._rows)

    def close(self) -> None:
        for row in self._rows:
            row.factory.close()

    def _kind_for(self, setting: Setting) -> str:
        field, value = self._field, setting.value
        if setting.fed_by is not None or not _is_editable(field.base):
            return "fixed"
        if field.base is int and field.pairs:
            return "pairs" if value is not None and len(value) <= _MOST_SLIDER_ROWS else "text"
        if field.base is int and field.depth == 1 and (field.open_entries or field.param.per_axis):
            return "list"
        if field.depth or field.base is str:
            return "text"
        if issubclass(field.base, Choice) or (field.base is bool and field.optional):
            return "choice"
        return "flag" if field.base is bool else "stored" if field.param.stored else "number"

    def _entry_count(self) -> int:
        """How many entries of a list get a row of sliders."""
        if self._kind_for(self._setting) not in ("pairs", "list"):
            return 0
        value = self._setting.value or ()
        return len(value) if len(value) <= _MOST_SLIDER_ROWS and None not in value else 0

    # Gestures

    def _bind(
        self, make: Maker, shown: Callable[[Any], Any], changed: Callable[[Any, Any], Any]
    ) -> Any:
        """A widget that holds `shown(value)`. Using it sets the field to `changed(value, new)`."""
        row, widget = self._rows[-1], make(value=shown(self._setting.value))

        def use(binding: Binding, new: Any, writes: int) -> None:
            self._drop_refusal(but=binding)
            if self._rows and not any(row is each for each in self._rows):
                return  # An earlier gesture has removed this entry.
            try:
                self._edit(lambda value: changed(value, new))
            except ArmvizError as error:
                self._refuse(binding, str(error))
            else:
                binding.accept(writes)

        def on_gesture(binding: Binding, new: Any, writes: int) -> None:
            drag = widget if isinstance(widget, ipywidgets.IntSlider) else None
            self._act(partial(use, binding, new, writes), drag)

        row.setters.append(Binding(widget, shown, on_gesture).show)
        return widget

    def _refuse(self, binding: Binding, reason: str) -> None:
        self._refusal = self._refusal or self._factory.make(Label, "armviz-refusal")
        self._refused = binding
        self._refusal.show(f"{reason} Nothing was changed.")
        if not isinstance(binding.widget, ipywidgets.Text):  # Typed text stays, to be corrected.
            binding.revert()

    def _drop_refusal(self, but: Binding | None = None) -> None:
        """Refused text gives way to the field's value, but in a box that has new text."""
        if self._refused and self._refused is not but:
            self._refused.revert()
        self._refused = None

    # Widgets, for the row that is being made

    def _maker(self, kind: Any, *classes: str, **traits: Any) -> Maker:
        return partial(self._rows[-1].factory.make, kind, *classes, **traits)

    def _label(self, text: Callable[[Any], str], *classes: str) -> Any:
        label = self._rows[-1].factory.label(text(self._setting.value), "", *classes)
        self._rows[-1].setters.append(lambda value: label.show(text(value)))
        return label

    def _head(self) -> list[Any]:
        factory, field = self._rows[-1].factory, self._field
        if self._kind == "flag":
            return [self._flag()]
        name = factory.label(field.name, field.param.doc)
        match self._kind:
            case "fixed":
                return [name, self._label(self._with_source, "armviz-hint")]
            case "pairs":
                sides = [factory.label(side, "", "armviz-side") for side in ("before", "after")]
                return [factory.row([name, *sides, *self._resizers()], "armviz-heading")]
            case "list":
                return [factory.row([name, self._text()], "armviz-heading")]
            case "text":
                return [name, self._text()]
            case "choice":
                return [name, self._choice()]
        widgets = [name, *self._number()]
        if field.optional and not field.required:
            widgets.append(self._auto())
        if field.param.stored:
            widgets.append(self._label(lambda _: self._setting.hint, "armviz-hint"))
        return widgets

    def _with_source(self, value: Any) -> str:
        return as_text(value) + (f"  ← {self._setting.fed_by}" if self._setting.fed_by else "")

    def _box(self, name: str, *classes: str, placeholder: str = "") -> Maker:
        traits = {"continuous_update": False, "tooltip": name, "placeholder": placeholder}
        return self._maker(ipywidgets.Text, *classes, **traits)

    def _text(self) -> Any:
        box = self._box(self._field.name, placeholder="left out" if self._field.optional else "")
        return self._bind(box, self._with_names, lambda _, text: self._parsed(text))

    def _with_names(self, value: Any) -> str:
        names = self._setting.names
        return as_text([names.get(at, n) for at, n in enumerate(value)] if names else value)

    def _parsed(self, text: str) -> Any:
        takes_names = self._setting.names is not None and text.strip() not in ("", "None")
        return parse_sizes(text) if takes_names else parse_value(self._field, text)

    def _flag(self) -> Any:
        name, doc = self._field.name, self._field.param.doc
        box = self._maker(ipywidgets.Checkbox, description=name, tooltip=doc, indent=False)
        return self._bind(box, bool, lambda _, new: new)

    def _auto(self) -> Any:
        box = self._maker(ipywidgets.Checkbox, description="auto", indent=False)
        least = max(self._field.param.low or 0, 0)
        return self._bind(box, lambda value: value is None, lambda _, on: None if on else least)

    def _choice(self) -> Any:
        field = self._field
        members: Any = (True, False) if field.base is bool else field.param.choices or field.base
        options = [(str(member), member) for member in members]
        if field.optional:
            options.insert(0, ("auto" if field.base is bool else "None", ""))
        fits = sum(len(text) + 2 for text, _ in options) <= _MOST_TOGGLE_CHARACTERS
        widget = self._maker(
            ipywidgets.ToggleButtons if fits else ipywidgets.Dropdown, options=options
        )
        offered = [value for _, value in options]

        def shown(value: Any) -> Any:
            return value if value in offered else "" if value is None else None

        return self._bind(widget, shown, lambda _, new: None if new == "" else new)

    def _number(self, *index: int) -> list[Any]:
        """A slider over the likely values, and a box that takes any."""
        field = self._field
        name = field.name + "".join(f"[{position}]" for position in index)
        scale = SliderScale(field.base is int, partial(self._span, index))
        box = self._box(name, "armviz-entry-box", "-".join(["armviz-entry", *map(str, index)]))

        def entry(value: Any) -> Any:
            for position in index:
                value = value[position]
            return value

        def typed(value: Any, text: str) -> Any:
            new = parse_number(text, field.base) if index else parse_value(field, text)
            return with_entry(value, index, new)

        def make_slider(value: int) -> Any:
            (low, high), make = scale.ends, self._maker(ipywidgets.IntSlider, readout=False)
            return make(value=value, min=low, max=high, tooltip=name)

        def stretch(value: Any) -> None:
            scale.position_of(entry(value))
            scale.reach(slider)

        setters = self._rows[-1].setters
        setters.append(stretch)
        slider = self._bind(
            make_slider,
            lambda value: scale.position_of(entry(value)),
            lambda value, position: with_entry(value, index, scale.value_at(position)),
        )
        setters.append(stretch)  # Again, now that the handle has moved.
        return [slider, self._bind(box, lambda value: as_text(entry(value)), typed)]

    def _span(self, index: tuple[int, ...], value: float) -> Ends:
        sizes = self._setting.sizes if index and self._follows_axes() else None
        size = (sizes[index[0]] or 0) if sizes else 0
        return likely_span(self._field, value, len(self._setting.labels), size)

    def _follows_axes(self) -> bool:
        is_per_axis = self._field.param.per_axis or self._field.name == "shape"
        return is_per_axis and len(self._setting.value) == len(self._setting.labels)

    def _entry(self, position: int) -> Any:
        def axis_name(_: object) -> str:
            if formula := (self._setting.names or {}).get(position):
                return str(formula)
            name = self._setting.labels[position] if self._follows_axes() else ""
            return name if name.isalpha() else f"axis {name}" if name else f"[{position}]"

        pairs = self._field.pairs
        indices = [(position, 0), (position, 1)] if pairs else [(position,)]
        numbers = [widget for index in indices for widget in self._number(*index)]
        children = [self._label(axis_name), *numbers]
        return self._rows[-1].factory.row(children, "armviz-pair" if pairs else "armviz-single")

    def _resizers(self) -> list[Any]:
        buttons = []
        changes: list[tuple[str, str, Change]] = [
            ("−", "Remove the last pair", lambda value: value[:-1]),
            ("+", "Add a pair", lambda value: (*value, (0, 0))),
        ]
        for text, tooltip, change in changes:
            step = partial(self._edit, change)
            buttons.append(self._maker(ipywidgets.Button)(description=text, tooltip=tooltip))
            buttons[-1].on_click(lambda _, step=step: self._act(step, None))
        return buttons


def _is_editable(base: type) -> bool:
    return base in (int, float, bool, str) or issubclass(base, Choice)
