"""The form for the selected layer, generated from its descriptor's fields."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets
import numpy as np

from armviz.analysis.axes import axis_labels
from armviz.core.boundary import Constant
from armviz.core.encoding import decode, encode, round_away, saturate
from armviz.core.errors import UsageError
from armviz.core.fields import Field, Param
from armviz.core.node import Handle
from armviz.core.site import Site
from armviz.core.tensor import Tensor, TensorInfo
from armviz.core.text import counted, shorten
from armviz.view.wording import in_reading_order
from armviz.widgets.controls import Change, Control, Setting, setting_for, stored_hint
from armviz.widgets.kit import Kit
from armviz.widgets.session import Pane, Session

_MOST_TYPED_VALUES = 16


class FormPane(Pane):
    def __init__(self, session: Session, act: Callable[[Callable[[], None]], None]) -> None:
        super().__init__(session)
        self._act = act
        self.box = ipywidgets.Box(_dom_classes=["armviz-form"])
        self._kit: Kit | None = None
        self._controls: dict[str, Control] = {}
        self._built_for: object = None
        self._shows_all = False

    def refresh(self) -> None:
        session = self.session
        site = None if session.selected is None else session.network.site(session.selected)
        fields = self._fields(site) if site else {}
        constants = self._typed_constants(site) if site else {}
        key = site and (site.node.name, type(site.layer), [*fields.items()], [*constants.items()])
        old_kit = None
        if key != self._built_for or self._kit is None:
            self._built_for, old_kit, self._kit = key, self._kit, Kit()
            children = self._build(self._kit, site, fields, constants) if site else []
            self._fill(site, constants)
            self.box.children = children
        else:
            self._fill(site, constants)
        if old_kit:
            old_kit.close()

    def close(self) -> None:
        if self._kit:
            self._kit.close()
        self.box.layout.close()
        self.box.close()

    def _fields(self, site: Site) -> dict[str, Setting]:
        layer, network = site.layer, self.session.network
        first = next((x.source for x in site.inputs), Handle(site.node.name))
        labels = axis_labels(network, first) if first else []
        blamed = {found.field_name for found in site.diagnostics}
        idle, changed = layer.idle_fields(), layer.settings()

        def is_folded(field: Field) -> bool:
            # Someone who builds a layer by hand wants to see all of Arm NN's descriptor.
            is_aside = field.param.extra or site.node.origin is not None
            return field.param.advanced and is_aside and not self._shows_all

        return {
            name: setting_for(
                field,
                getattr(layer, name),
                labels,
                network.info(first).shape if first else None,
                site.feeds[name].name if name in site.feeds else None,
            )
            for name, field in in_reading_order(layer).items()
            if name in blamed or (name not in idle and (name in changed or not is_folded(field)))
        }

    def _typed_constants(self, site: Site) -> dict[str, str]:
        """The short lists among a layer's constants, such as Fill's sizes, by slot."""
        sources = {x.slot: x.source.layer for x in site.inputs if x.source and not x.is_data}
        sources |= {slot: x.source.layer for slot, x in site.feeds.items() if x.source}
        typed = {}
        for slot, name in (sources or {"values": site.node.name}).items():
            node = self.session.network[name]
            if isinstance(node.layer, Constant) and node.data and slot not in site.layer.fields():
                array = node.data.array
                is_sizes = array.dtype.kind == "i" and not node.data.info.is_quantized
                if array.size <= _MOST_TYPED_VALUES and (is_sizes or node is site.node):
                    typed[slot] = name
        return typed

    def _build(
        self, kit: Kit, site: Site, fields: dict[str, Setting], constants: dict[str, str]
    ) -> list[Any]:
        name, specs = site.node.name, site.layer.fields()
        self._controls = {
            field: Control(kit, specs[field], setting, partial(self._edit_field, name, field))
            for field, setting in fields.items()
        }
        for slot, constant in constants.items():
            base = int if self._data(constant).array.dtype.kind in "iub" else float
            doc = Param(f"The stored values of the constant {shorten(constant, 40)}.")
            spec = Field(slot, (), doc, base, 1, pairs=False, optional=False, open_entries=False)
            edit = partial(self._edit_constant, constant)
            self._controls[slot] = Control(kit, spec, Setting(None, (), 0, None), edit)
        groups: dict[str, list[Any]] = {}  # so that stride_y and stride_x stand side by side
        for field, control in self._controls.items():
            group = specs[field].param.group if field in specs else ""
            groups.setdefault(group or field, []).append(control.widget)
        children = [
            kit.make(ipywidgets.Box, "armviz-group", children=group) if len(group) > 1 else group[0]
            for group in groups.values()
        ]
        idle = site.layer.idle_fields()
        if folded := [field for field in specs if field not in fields and field not in idle]:
            text = counted(len(folded), "more field")
            children.append(kit.make(ipywidgets.Button, "armviz-more", description=text))
            children[-1].on_click(lambda _: self._act(partial(setattr, self, "_shows_all", True)))
        return children

    def _fill(self, site: Site | None, constants: dict[str, str]) -> None:
        if site is None:
            self._controls = {}
            return
        blamed = {found.field_name for found in site.errors}
        for name, control in self._controls.items():
            if name in constants:
                control.show(_listed(self._data(constants[name]).array))
                continue
            value = getattr(site.layer, name)
            control.show(value)
            widget = control.widget
            (widget.add_class if name in blamed else widget.remove_class)("armviz-faulty")
            if control.hint is not None:
                control.hint.value = _both_readings(value, site.output)

    def _data(self, constant: str) -> Tensor:
        data = self.session.network[constant].data
        assert data is not None
        return data

    def _edit_field(self, layer: str, field: str, change: Change, drag: object) -> None:
        def edit() -> None:
            value = getattr(self.session.network[layer].layer, field)
            self.session.drag = drag
            self.session.graph.edit(layer, **{field: change(value)})

        self._act(edit)

    def _edit_constant(self, constant: str, change: Change, drag: object) -> None:
        def edit() -> None:
            old = self._data(constant).array
            values = change(_listed(old))
            if None in values:
                raise UsageError("A constant needs a number for each element.")
            same_count = len(values) == old.size
            self.session.graph.set_data(
                constant, np.reshape(values, old.shape if same_count else -1)
            )

        self._act(edit)


def _listed(array: Any) -> list[float]:
    """Each value as the shortest number that reads back as it."""
    return [int(v) if array.dtype.kind in "iub" else float(str(v)) for v in array.ravel()]


def _both_readings(value: float | None, info: TensorInfo) -> str:
    if not info.is_quantized or info.is_per_axis:
        return "real zero" if value is None else ""
    stored = encode(0.0, info) if value is None else saturate(round_away(value), info.dtype)
    return stored_hint(stored.item(), decode(stored, info).item())
