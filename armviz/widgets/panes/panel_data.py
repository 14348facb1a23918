"""A tensor's panel as the browser takes it: only the cells in view, as bytes."""

from typing import Any

from armviz.analysis.conditions.looking import SampleRun
from armviz.core.execution.run import Run
from armviz.core.ir.boundary import Input
from armviz.view.colours import SOURCE_TINTS
from armviz.view.tensors.highlights import assumed_padding, cell_kinds, source_tint
from armviz.view.tensors.panels import Choices, Missing, Panel
from armviz.view.tensors.slices import Zoom
from armviz.view.wording import number


def panel_data(
    run: Run, layer: str | None, panel: Panel | Missing, choices: Choices
) -> dict[str, Any]:
    """`layer` is None for a group."""
    subject = panel.subject
    level = choices.zoom.get(subject.caption, Zoom()).level
    heading = {
        "caption": subject.caption,
        "name": subject.name,
        "source": None if subject.handle.layer == layer else subject.handle.layer,
        "is_output": subject.handle.layer == layer if layer else subject.slot is None,
        "tint": layer and source_tint(run.network.site(layer), subject.slot),
    }
    if isinstance(panel, Missing):
        blank: dict[str, Any] = {
            "grid": None,
            "bar": None,
            "axes": [],
            "rank": 0,
            "zoom": {"level": level},
        }
        return heading | blank | {"info": str(panel.info), "note": panel.reason}
    view = panel.view
    spans = (view.rows, view.height), (view.columns, view.width)
    return heading | {
        "info": str(panel.tensor.info),
        "note": ", ".join(_remarks(run, panel) + panel.notes()),
        "grid": _grid(run, layer, panel),
        "bar": _bar(panel),
        "rank": len(view.shape),
        "axes": [
            {"label": label, "size": size, "role": role, "index": index}
            for label, size, role, index in zip(
                panel.labels, view.shape, view.roles, view.index, strict=True
            )
            if size > 1
        ],
        "zoom": {
            "level": level,
            "centre": [(span.start + span.stop) / 2 / size for span, size in spans],
            "cell": [span.step / size for span, size in spans],
        },
    }


def _remarks(run: Run, panel: Panel) -> list[str]:
    node = run.network[panel.subject.handle.layer]
    is_made_up = isinstance(node.layer, Input) and not node.layer.has_data(node.data)
    is_guessed = isinstance(run, SampleRun) and run.has_guessed_sizes(panel.subject.handle)
    return ["made-up sample"] * is_made_up + ["size only for looking"] * is_guessed


def _grid(run: Run, layer: str | None, panel: Panel) -> dict[str, Any]:
    kinds = cell_kinds(run, panel) if panel.subject.handle.layer == layer else None
    grid = {
        "shape": panel.view.grid_shape,
        "rgba": panel.rgba().tobytes(),
        "isPicture": panel.is_picture,
        "uniform": panel.uniform,
        "numbers": panel.numbers(),
        "titles": list(panel.view.tile_titles(panel.labels)),
        "kinds": None if kinds is None else kinds.tobytes(),
        "tints": SOURCE_TINTS,
        "margin": assumed_padding(run, layer, panel) if layer else [0] * 4,
    }
    parts = (tuple(part) if isinstance(part, list) else part for part in grid.values())
    return grid | {"stamp": str(hash(tuple(parts)))}


def _bar(panel: Panel) -> dict[str, Any]:
    if panel.is_picture:
        (low, high), colours = panel.scale.picture_range, ["#000000", "#ffffff"]
    else:
        low, high, colours = panel.scale.bar()
    return {"low": number(low), "high": number(high), "colours": colours}
