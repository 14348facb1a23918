"""What the model's file says of the selected layer, and of itself."""

from armviz.view.provenance import ModelFile, brief
from armviz.view.provenance_rows import layer_rows, model_rows
from armviz.widgets.session import Pane, Session


class ProvenancePane(Pane):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._file = ModelFile(session.network.options)

    def refresh(self) -> None:
        session = self.session
        network, name = session.here, None if session.group else session.selected
        if session.network.options.header is not self._file.header:
            self._file = ModelFile(session.network.options)
        has_file = bool(self._file.header or (name and network[name].origin))
        if session.tab == "file" and not has_file:
            session.tab = "values"
        sections = {}
        if session.tab == "file":
            found = self._file.provenance(network, name) if name else None
            sections["This layer"] = layer_rows(found) if found else []
            sections["Model"] = model_rows(self._file.metadata)
        state = {"brief": brief(network, name) if name else "", "sections": sections}
        session.surface.show(provenance=state if has_file else None)
