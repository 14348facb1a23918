"""The Numbers tab: statistics of the tensors around the selected layer, weights included."""

from collections.abc import Callable
from functools import cache
from typing import Any

from armviz.analysis.non_finite import first_nan
from armviz.analysis.statistics import statistics
from armviz.core.errors import RunError
from armviz.core.execution.run import Progress, Run
from armviz.core.inference.site import Site
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.view.tensors.subjects import subjects_between
from armviz.view.wording import number, percentage
from armviz.widgets.session import Pane

_MOST_TENSORS = 12


class NumbersPane(Pane):
    _shown: tuple[object, ...] = ()

    def refresh(self) -> None:
        session = self.session
        name = session.selected
        if name is None or session.tab != "numbers":
            self._shown = ()
            session.worker.cancel("numbers")
            session.surface.show(numbers=None)
            return
        if self._shown == (wanted := (session.viewpoint, session.group or name)):
            return
        self._shown, viewpoint, network = wanted, wanted[0], wanted[0].network
        session.surface.show(numbers=None)
        if session.group:
            subjects = subjects_between(network, *session.scene.tallies.boundary(session.group))
            inputs = [(s.caption, s.handle) for s in subjects if s.slot]
            outputs = [(s.caption, s.handle) for s in subjects if not s.slot]
        else:
            inputs, outputs = _tensors_of(network.site(name))
        tensors = (outputs[: _MOST_TENSORS // 2] + inputs)[:_MOST_TENSORS]

        def summarize(progress: Progress) -> Callable[[], None]:
            run = cache(lambda: viewpoint.run(progress))
            summaries = [_summary(network, run, *tensor) for tensor in tensors]
            has_nan = any(summary["hasNan"] for summary in summaries)
            first = first_nan(run()) if has_nan else None
            numbers = {
                "tensors": summaries,
                "unlisted": len(outputs) + len(inputs) - len(tensors),
                "firstNan": first,
                "firstNanLabel": first and short_name(network, first),
            }
            return lambda: session.surface.show(numbers=numbers)

        session.worker.submit("numbers", summarize)


def _tensors_of(site: Site) -> tuple[list[tuple[str, Handle]], ...]:
    """A layer's inputs and its outputs, with their captions."""
    count = len(site.facts)
    numbered = [f"output {n}" if count > 1 else "output" for n in range(count)]
    captions = zip(range(count), site.layer.output_names() or numbered, strict=False)
    outputs = [(caption, Handle(site.node.name, n)) for n, caption in captions]
    return [(x.slot, x.source) for x in site.inputs if x.source], outputs


def _summary(
    network: Network, run: Callable[[], Run], caption: str, handle: Handle
) -> dict[str, Any]:
    """Starting the run may fail too, as in a branch that is not taken."""
    heading = {
        "caption": caption,
        "layer": handle.layer,
        "label": short_name(network, handle.layer),
        "info": str(network.info(handle)),
    }
    try:
        tensor = run().tensor(handle)
        heading["info"], found = str(tensor.info), statistics(tensor)
    except RunError as error:
        return heading | {"reason": str(error), "hasNan": False}
    spread = {"min": found.minimum, "max": found.maximum, "mean": found.mean, "std": found.std}
    shares = {"zeros": found.zeros, "saturated": found.saturated}
    figures = [
        *((name, number(value, 4)) for name, value in spread.items() if value is not None),
        ("NaN", f"{found.nans:,}"),
        ("infinite", f"{found.infinities:,}"),
        *((name, percentage(share)) for name, share in shares.items() if share is not None),
    ]
    ends = [number(edge) for edge in (*found.edges[:1], *found.edges[-1:])] or ["", ""]
    summary = {"histogram": found.histogram, "ends": ends, "figures": figures}
    return heading | summary | {"reason": "", "hasNan": found.nans > 0}
