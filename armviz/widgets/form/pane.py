"""The form for the selected layer, generated from its descriptor's fields."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets
import numpy as np

from armviz.analysis.explain.axes import axis_labels
from armviz.core.errors import UsageError
from armviz.core.execution.paths import is_argument
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input
from armviz.core.ir.constants import holder_of
from armviz.core.ir.names import short_name
from armviz.core.ir.sizing import reshape_input
from armviz.core.layer.fields import Field, Param
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import ALL_FLOATS, data_type
from armviz.core.tensors.quantization import decode, encode, round_away, saturate
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import counted
from armviz.rewrites.made_up import chosen_sizes, fit_weights
from armviz.view.wording import in_reading_order, number
from armviz.widgets.form.controls import Act, Change, Control, Setting
from armviz.widgets.form.factory import WidgetFactory
from armviz.widgets.session import Pane, Session

_MOST_TYPED_VALUES = 16


class FormPane(Pane):
    def __init__(self, session: Session, act: Act) -> None:
        super().__init__(session)
        self._act = act
        self.box = ipywidgets.Box(_dom_classes=["armviz-form"])
        self._form: _Form | None = None

    def refresh(self) -> None:
        session, old = self.session, self._form
        name = (
            None
            if session.group or is_argument(session.network, session.path)
            else session.selected
        )
        site = None if name is None else session.here.site(name)
        if site and old and old.suits(site):
            old.show(site)
            return
        self._form = _Form(session, site, self._act) if site else None
        self.box.children = self._form.widgets if self._form else []
        if old:
            old.close()

    def forget(self) -> None:
        if self._form:
            self._form.close()
        self._form = None

    def close(self) -> None:
        self.forget()
        self.box.layout.close()
        self.box.close()


class _Form:
    """The controls of one layer. They outlast its edits and renaming, and so does the focus."""

    def __init__(self, session: Session, site: Site, act: Act) -> None:
        self._session, self._act, self._name = session, act, site.node.name
        self._within = session.within
        self._factory = factory = WidgetFactory()
        self._kind, self._constants = type(site.layer), self._typed_constants(site)
        self._sizes = list(chosen_sizes(session.here, self._name))
        self._shows_all = False
        self._controls: dict[str, Control] = {}
        groups: dict[str, list[Control]] = {}  # so that stride_y and stride_x stand side by side

        def add(field: Field, edit: Callable[[str, Change], None]) -> None:
            control = Control(factory, field, act, partial(edit, field.name))
            self._controls[field.name] = control
            groups.setdefault(field.param.group or field.name, []).append(control)

        for name in self._sizes:
            doc = "A size of the weights, which are made up and follow your edits."
            sizing = Param(doc, low=1, span=(1, 9 if "_" in name else 64), group=name.split("_")[0])
            add(Field(name, 1, sizing, int), self._edit_size)
        for field in in_reading_order(site.layer).values():
            add(field, self._edit_field)
        for slot, constant in self._constants.items():
            base = float if self._data(slot).info.dtype in ALL_FLOATS else int
            doc = f"The stored values of the constant {short_name(session.here, constant)}."
            add(Field(slot, (), Param(doc), base, depth=1), self._edit_constant)
        self._more = factory.make(ipywidgets.Button, "armviz-more")
        self._more.on_click(lambda _: act(partial(setattr, self, "_shows_all", True), None))
        self.show(site)
        boxes = [[control.box for control in group] for group in groups.values()]
        self.widgets = [
            factory.make(ipywidgets.Box, "armviz-together", children=group)
            if len(group) > 1
            else group[0]
            for group in (*boxes, [self._more])
        ]

    def suits(self, site: Site) -> bool:
        constants = {slot: self._session.now_named(n) for slot, n in self._constants.items()}
        if (self._within, self._layer, self._kind) != (
            self._session.within,
            site.node.name,
            type(site.layer),
        ):
            return False
        sizes = list(chosen_sizes(self._session.here, self._layer))
        return (constants, self._sizes) == (self._typed_constants(site), sizes)

    def show(self, site: Site) -> None:
        settings = self._settings(site)
        for name, size in chosen_sizes(self._session.here, site.node.name).items():
            settings[name] = Setting(size)
        for slot in self._constants:
            settings[slot] = Setting(_listed(self._data(slot).array))
        for name, control in self._controls.items():
            control.show(settings.get(name))
        folded = site.layer.fields().keys() - site.layer.idle_fields() - settings.keys()
        self._more.description = counted(len(folded), "more field") if folded else ""

    def close(self) -> None:
        for control in self._controls.values():
            control.close()
        self._factory.close()

    @property
    def _layer(self) -> str:
        self._name = self._session.now_named(self._name)
        return self._name

    def _settings(self, site: Site) -> dict[str, Setting]:
        """Of the fields that are in view."""
        layer, network = site.layer, self._session.here
        first = next((x.source for x in site.inputs), Handle(site.node.name))
        labels = tuple(axis_labels(network, first)) if first else ()
        blamed = {found.field_name for found in site.diagnostics}
        feeders = {
            slot: short_name(network, x.source) for slot, x in site.feeds.items() if x.source
        }
        idle = layer.idle_fields()
        changed = layer.settings().keys() - {"size_names"}  # The shape's box shows those.

        def is_folded(field: Field) -> bool:
            # Someone who builds a layer by hand wants to see all of Arm NN's descriptor.
            is_aside = field.param.extra or site.node.origin is not None
            in_use = field.name in changed or self._controls[field.name].is_shown
            return field.param.advanced and is_aside and not (self._shows_all or in_use)

        return {
            name: Setting(
                value := getattr(layer, name),
                labels,
                network.info(first).shape if first else None,
                feeders.get(name),
                _both_readings(value, site.output) if field.param.stored else "",
                any(found.field_name == name for found in site.errors),
                layer.formulas if isinstance(layer, Input) and name == "shape" else None,
            )
            for name, field in layer.fields().items()
            if name in blamed or not (name in idle or is_folded(field))
        }

    def _typed_constants(self, site: Site) -> dict[str, str]:
        """The short lists among a layer's constants, such as Fill's sizes, by slot."""
        sources = {x.slot: x.source for x in site.inputs_and_feeds if not x.is_data}
        typed = {}
        for slot, source in (sources or {"values": Handle(site.node.name)}).items():
            holder = holder_of(self._session.here, source)
            if holder and slot not in site.layer.fields():
                info, array = holder.data
                is_sizes = array.dtype.kind == "i" and not info.is_quantized
                if array.size <= _MOST_TYPED_VALUES and (is_sizes or not sources):
                    typed[slot] = holder.name
        return typed

    def _data(self, slot: str) -> Tensor:
        data = self._session.here[self._session.now_named(self._constants[slot])].data
        assert data is not None
        return data

    def _edit_field(self, field: str, change: Change) -> None:
        layer = self._session.here[self._layer].layer
        value = change(getattr(layer, field))
        if isinstance(layer, Input) and field == "shape":
            self._session.edit(lambda network: reshape_input(network, self._layer, value))
        elif repr(getattr(layer.replace(**{field: value}), field)) != repr(getattr(layer, field)):
            self._session.graph.edit((*self._within, self._layer), **{field: value})

    def _edit_size(self, name: str, change: Change) -> None:
        sizes = chosen_sizes(self._session.here, self._layer)
        if (size := change(sizes.get(name))) < 1:
            raise UsageError(f"{name} must be at least 1.")
        self._session.edit(lambda network: fit_weights(network, self._layer, sizes | {name: size}))

    def _edit_constant(self, slot: str, change: Change) -> None:
        old = self._data(slot).array
        values = change(_listed(old))
        if None in values:
            raise UsageError("A constant needs a number for each element.")
        shape = old.shape if len(values) == old.size else -1
        constant = self._session.now_named(self._constants[slot])
        self._session.graph.set_data((*self._within, constant), np.reshape(values, shape))


def _listed(array: Any) -> list[float]:
    """Each value as the shortest number that reads back as it."""
    is_float = data_type(array.dtype) in ALL_FLOATS
    return [float(str(v)) if is_float else int(v) for v in array.ravel()]


def _both_readings(value: float | None, info: TensorInfo) -> str:
    if not info.is_quantized or info.is_per_axis:
        return "real zero" if value is None else ""
    stored = encode(0.0, info) if value is None else saturate(round_away(value), info.dtype)
    return f"stored {number(stored.item())} = real {number(decode(stored, info).item(), 4)}"
