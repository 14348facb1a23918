"""The Numbers tab: statistics of the tensors around the selected layer, weights included."""

from collections.abc import Callable
from typing import Any

from armviz.analysis.statistics import first_nan, statistics
from armviz.core.errors import RunError
from armviz.core.execution import Progress, Run
from armviz.core.node import Handle
from armviz.view.wording import number, percentage
from armviz.widgets.session import Pane

_MOST_TENSORS = 12


class NumbersPane(Pane):
    _shown: tuple[object, ...] = ()

    def refresh(self) -> None:
        session = self.session
        network, name = session.network, session.selected
        if name is None or session.tab != "numbers":
            self._shown = ()
            session.worker.cancel("numbers")
            session.surface.show(numbers=None)
            return
        if self._shown == (network, name):
            return
        self._shown = network, name
        site = network.site(name)
        count = len(site.facts)
        tensors = [
            (f"output {n}" if count > 1 else "output", Handle(name, n)) for n in range(count)
        ]
        tensors = tensors[: _MOST_TENSORS // 2] + [
            (x.slot, x.source) for x in site.inputs if x.source
        ]

        def summarize(progress: Progress) -> Callable[[], None]:
            run = Run(network, progress=progress, improvise=True)
            summaries = [_summary(run, *tensor) for tensor in tensors[:_MOST_TENSORS]]
            has_nan = any(summary["hasNan"] for summary in summaries)
            numbers = {"tensors": summaries, "firstNan": first_nan(run) if has_nan else None}
            return lambda: session.surface.show(numbers=numbers)

        session.worker.submit("numbers", summarize)


def _summary(run: Run, caption: str, handle: Handle) -> dict[str, Any]:
    heading = {"caption": caption, "layer": handle.layer, "info": str(run.network.info(handle))}
    try:
        found = statistics(run.tensor(handle))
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
