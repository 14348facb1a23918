"""Files that the browser uploads, and those that it downloads."""

from pathlib import Path

from armviz.core.errors import SaveError, UsageError
from armviz.formats.files import MODEL_TYPES
from armviz.graph import validate
from armviz.widgets.panes.comparison import ComparisonPane
from armviz.widgets.session import Pane, Session, action, local_action


class FilesPane(Pane):
    def __init__(self, session: Session, comparison: ComparisonPane) -> None:
        super().__init__(session)
        self._comparison, self._upload = comparison, bytearray()

    @local_action
    def upload_part(self, start: int, content: bytes = b"") -> None:
        """A file comes in parts, since Jupyter's socket refuses a message over 10 MB."""
        self._upload[start:] = content

    @action
    def finish_upload(self, layer: str, filename: str) -> None:
        from armviz.formats.inputs.data import attach_input

        content, self._upload = bytes(self._upload), bytearray()
        with self.session.graph.editing() as network:
            attach_input(network, layer, content, filename)

    @action
    def compare_with_upload(self, filename: str) -> None:
        content, self._upload = bytes(self._upload), bytearray()
        self._comparison.open_file(content, filename)

    @local_action
    def save(self, suffix: str, view: str, force: bool = False) -> None:
        """Hand a file to the view that asked, to download. Nothing is written beside the kernel."""
        try:
            content = self._exported(suffix, force)
        except SaveError as refusal:
            can_port = suffix == "armnn" and not self.session.network.faulty_layers()
            self.session.notify(str(refusal), offers_port=can_port)
            return
        self.session.surface.show(notice=None)
        source = self.session.graph.source
        stem = f"{source.stem}-armviz" if isinstance(source, Path) else "graph"
        message = {"download": f"{stem}.{suffix}", "view": view}
        self.session.surface.send(message, [content])

    def _exported(self, suffix: str, force: bool) -> bytes:
        network = self.session.network
        if f".{suffix}" in MODEL_TYPES:
            from armviz.formats.saving import to_bytes

            return to_bytes(network, f".{suffix}", validate, force)
        if suffix == "py":
            return self.session.graph.to_code().encode()
        if suffix == "html":
            from armviz.view.page.document import page_of

            # Not the session's report, whose faults of running may quote input data.
            report = validate(network, "armnn" if self.session.checks_armnn else None)
            return page_of(network, report, self.session.graph.source)
        if suffix in ("png", "svg"):
            from armviz.view.figures.graph import draw_graph
            from armviz.view.figures.style import rendered

            return rendered(draw_graph(network, self.session.scene), suffix)
        raise UsageError(f"armviz does not save .{suffix} files.")
