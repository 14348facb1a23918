"""`av.reproducer`: the smallest model that shows a fault or a diverging layer, for a bug report."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from armviz.analysis.compare.results import Comparison, Row
from armviz.core.errors import SaveError, UsageError
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.ir.boundary import inputs_of
from armviz.core.tensors.dtypes import Array
from armviz.core.text import counted, listing
from armviz.formats.files import as_path, replacing
from armviz.formats.inputs.data import write_npz
from armviz.formats.saving import own_suffix, to_bytes
from armviz.graph import Graph, Place, path_of, validate
from armviz.rewrites.cutting.smallest import part_around, part_showing

_TARGETS = {
    Code.ARMNN_REFUSES: "armnn",
    Code.ARMNN_MISCOMPUTES: "armnn",
    Code.NO_KERNEL: "onnxruntime",
}


@dataclass(frozen=True, repr=False)
class Reproducer:
    """A small graph whose inputs hold their data."""

    graph: Graph
    made_up: list[str]
    """The inputs that hold a sample, since a fault keeps the real values from them."""

    @property
    def inputs(self) -> dict[str, Array]:
        """The stored values of each input."""
        network = self.graph.snapshot()
        return {name: data.array for name in inputs_of(network) if (data := network[name].data)}

    def save(self, path: str | PathLike[str]) -> tuple[Path, Path]:
        """Write the model, with any faults, and its inputs as an .npz of the same name."""
        model = as_path(path)
        if (data := model.with_suffix(".npz")) == model:
            raise UsageError("Give the model's name. Its inputs are written beside it, as .npz.")
        with replacing(data, ".npz") as file:
            write_npz(file, self.inputs)
            self.graph.save(model, force=True)
        return model, data

    def zipped(self) -> bytes:
        """An archive of the same two files, with the model in its own format if that holds it."""
        network, archive = self.graph.snapshot(), io.BytesIO()
        try:
            model = to_bytes(network, suffix := own_suffix(network), validate, force=True)
        except SaveError:
            model = to_bytes(network, suffix := ".armviz", validate)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
            files.writestr(f"reproducer{suffix}", model)
            with files.open("reproducer.npz", "w") as file:
                write_npz(file, self.inputs)
        return archive.getvalue()

    def __repr__(self) -> str:
        layers = counted(len(self.graph), "layer")
        return f"<Reproducer of {layers}, with data for {listing(self.inputs, most=4)}>"


def reproducer_of(
    graph: Graph,
    subject: Diagnostic | Comparison | Row | Place,
    inputs: Mapping[str, ArrayLike] | None,
) -> Reproducer:
    network = graph.snapshot()
    if isinstance(subject, Diagnostic):
        diagnose = partial(validate, target=_TARGETS.get(subject.code))
        part = part_showing(network, subject, diagnose, inputs)
    elif isinstance(subject, Comparison | Row):
        row = subject if isinstance(subject, Row) else _first_diverging(subject)
        part = part_around(network, (row.layer,), row.includes, inputs)
    else:
        part = part_around(network, path_of(subject), (), inputs)
    return Reproducer(Graph.of(part.network), part.made_up)


def _first_diverging(comparison: Comparison) -> Row:
    if comparison.first_divergence is None:
        raise UsageError("No layer diverges, so there is nothing to reproduce.")
    return next(row for row in comparison.rows if row.diverges)
