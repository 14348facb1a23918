"""The toolbar: undo, the graph's options, comparisons and sample inputs."""

from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.names import short_name
from armviz.core.ir.signatures import signature_networks
from armviz.core.layer.dialect import ShapeInferenceMethod
from armviz.core.samples.patterns import Sample
from armviz.core.samples.pictures import PixelRange
from armviz.view.details import verdict
from armviz.widgets.panes.comparison import ComparisonPane
from armviz.widgets.panes.graph import GraphPane
from armviz.widgets.panes.overlays import OverlayPane
from armviz.widgets.session import Pane, Session, action

_MOST_INPUTS = 24


class ToolbarPane(Pane):
    def __init__(
        self,
        session: Session,
        graph_pane: GraphPane,
        overlays: OverlayPane,
        comparison: ComparisonPane,
    ) -> None:
        super().__init__(session)
        self._graph_pane, self._overlays = graph_pane, overlays
        self._comparison = comparison
        self._inputs: tuple[object, list[str]] = (None, [])

    def refresh(self) -> None:
        session, matches = self.session, self._graph_pane.matches
        network, selected = session.network, session.selected
        options = network.options
        toolbar = {
            "canUndo": session.history.can_undo,
            "canRedo": session.history.can_redo,
            **_verdict(session),
            "query": self._graph_pane.query,
            "matches": len(matches),
            "match": matches.index(session.path) + 1 if session.path in matches else 0,
            "measures": self._overlays.measures,
            "measure": session.measure,
            "references": self._comparison.choices,
            "reference": session.against,
            "inputs": [self._input(name) for name in self._input_names()],
            "signatures": list(signature_networks(session.network)),
            "signature": session.network.signature and session.network.signature.name,
            "selected": selected
            and {"layer": selected, "text": short_name(session.here, selected, 28)},
            "hasOpenGroups": bool(session.scene.frames),
            "ranges": list(PixelRange),
            "switches": {
                "show_groups": self._graph_pane.grouped,
                "set_focus": self._graph_pane.focus is not None,
                "show_shape_chains": self._graph_pane.shape_chains,
                "check_armnn": session.checks_armnn,
                "validate_only": options.shape_inference_method
                is ShapeInferenceMethod.ValidateOnly,
                "allow_expanded_dims": options.allow_expanded_dims,
            },
        }
        session.surface.show(toolbar=toolbar)

    def _input_names(self) -> list[str]:
        network = self.session.network
        if self._inputs[0] is not network.wiring:
            names = list(inputs_of(network))
            self._inputs = network.wiring, names[:_MOST_INPUTS]
        return self._inputs[1]

    def _input(self, name: str) -> dict[str, object]:
        site = self.session.network.site(name)
        layer, data = site.layer, site.node.data
        assert isinstance(layer, Input)
        shown = layer if layer.has_data(data) else layer.with_sample(name)
        return {
            "layer": name,
            "text": short_name(self.session.network, name),
            "info": str(site.output),
            "sample": shown.sample,
            "samples": [s for s in Sample if layer.replace(sample=s).has_data(data)],
            "range": None if "pixel_range" in shown.idle_fields() else layer.pixel_range,
        }

    @action
    def undo(self) -> None:
        self.session.graph.restore(self.session.history.undo())

    @action
    def redo(self) -> None:
        self.session.graph.restore(self.session.history.redo())

    @action
    def open_signature(self, name: str) -> None:
        if name != self.session.graph.signature:
            self.session.graph.open_signature(name)
            self.session.select(())

    @action
    def check_armnn(self, on: bool) -> None:
        self.session.checks_armnn = on

    @action
    def validate_only(self, on: bool) -> None:
        method = ShapeInferenceMethod.ValidateOnly if on else ShapeInferenceMethod.InferAndValidate
        self.session.graph.configure(shape_inference_method=method)

    @action
    def allow_expanded_dims(self, on: bool) -> None:
        self.session.graph.configure(allow_expanded_dims=on)

    @action
    def set_sample(self, layer: str, sample: str) -> None:
        self.session.graph.edit(layer, sample=sample)

    @action
    def set_pixel_range(self, layer: str, pixel_range: str) -> None:
        sample = self._input(layer)["sample"]  # An input with no data takes the photo on show.
        self.session.graph.edit(layer, sample=sample, pixel_range=pixel_range)


def _verdict(session: Session) -> dict[str, str]:
    if session.is_on_trial and not session.diagnostics:
        return {"headline": "Running…", "state": "unchecked"}
    return verdict(session.report)
