"""`armviz lab`."""

import hashlib
import json
import os
import re
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import armviz as av
from armviz.cli.opening import input_shapes, open_model
from armviz.cli.reporting import Exit, say
from armviz.core.errors import FormatError, UsageError
from armviz.core.tensors.shapes import Dims, as_literal
from armviz.formats.codegen.literals import text
from armviz.formats.files import as_path, read_file, replacing

TOUR = "01-tour.ipynb"
_WORKING_FOLDER = "armviz-notebooks"
_RECORD = ".armviz-course"
"""The digests of the files as they were copied, which tell whether the user has changed one."""

_PACKAGE = Path(av.__file__).parent


def execute(arguments: Namespace) -> Exit:
    notebook, cell = prepare(arguments)
    say(f"Opening {notebook}")
    # In this process, so that the server and its kernels have the interpreter that has armviz.
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")
    from jupyterlab.labapp import LabApp

    page = f"--LabApp.default_url=/lab/tree/{notebook.name}"
    with TemporaryDirectory(prefix="armviz-") as extensions:
        options = [str(notebook.parent), page, *arguments.jupyter]
        if cell:
            write_autorun(Path(extensions), notebook, cell)
            options.insert(2, f"--LabApp.extra_labextensions_path={extensions}")
        LabApp.launch_instance(options)  # type: ignore[no-untyped-call]
    return Exit.OK


def write_autorun(extensions: Path, notebook: Path, cell: str) -> None:
    """An extension for this server alone, which runs the notebook's cell that has this source."""
    wanted = json.dumps({"path": notebook.name, "source": cell})
    script = Path(__file__).with_name("autorun.js").read_text("utf-8")
    build = {"load": "autorun.js", "extension": "./extension"}
    package = {"name": "armviz-autorun", "version": av.__version__, "jupyterlab": {"_build": build}}
    (folder := extensions / "armviz-autorun").mkdir(parents=True)
    _write(folder / "package.json", json.dumps(package).encode())
    _write(folder / "autorun.js", f"globalThis.armvizCell = {wanted};\n{{\n{script}}}".encode())


def prepare(arguments: Namespace) -> tuple[Path, str | None]:
    """The notebook to open, in a folder that the user may write in, and the cell to run in it."""
    for option in ("signature", "input_shape", "size"):
        if getattr(arguments, option) and not arguments.model:
            raise UsageError(f"--{option.replace('_', '-')} needs a MODEL.")
    course, in_checkout = _PACKAGE / "notebooks", not (_PACKAGE / "notebooks").is_dir()
    if in_checkout:
        course = _PACKAGE.parent / "notebooks"
        if not (arguments.dir or arguments.model):
            return course / TOUR, None
    folder = as_path(arguments.dir or _WORKING_FOLDER).absolute()
    if not arguments.dir and (folder.parent / _RECORD).exists():
        folder = folder.parent  # Started from inside the working folder.
    if arguments.model:
        shapes = input_shapes(arguments)
        open_model(arguments, shapes)  # A mistake is easier to mend here than in a notebook.
    try:
        copy_course(course, folder)
        if arguments.model:  # Links stay unresolved: external data lies beside the link.
            return _model_notebook(as_path(arguments.model).absolute(), shapes, arguments, folder)
    except OSError as error:
        problem = f"Cannot use {error.filename}: {error.strerror}"
        raise FormatError(f"{problem}. Choose another folder with --dir.") from None
    return folder / TOUR, None


def copy_course(course: Path, folder: Path) -> None:
    """Add what is missing, and update only files that are still as an earlier version left them."""
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / _RECORD
    copied = set(read_file(record).split()) if record.exists() else set()
    for source in sorted(course.rglob("*")):
        relative = source.relative_to(course)
        if source.is_dir() or any(part.startswith((".", "__")) for part in relative.parts):
            continue
        target, content = folder / relative, read_file(source)
        present = _entry(relative, read_file(target)) if target.exists() else None
        if present is None or (present in copied and present != _entry(relative, content)):
            target.parent.mkdir(parents=True, exist_ok=True)
            _write(target, content)
        copied.add(_entry(relative, content))
    _write(record, b"\n".join(sorted(copied)))


def _entry(relative: Path, content: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(relative) + content).hexdigest().encode()


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _model_notebook(
    model: Path, shapes: Mapping[str, Dims], arguments: Namespace, folder: Path
) -> tuple[Path, str]:
    """The notebook for this model, and its cell. A notebook that exists is the user's by now."""
    literals = {name: as_literal(shape) for name, shape in shapes.items()}
    options = f", input_shapes={literals!r}" if shapes else ""
    options += f", sizes={arguments.size!r}" if arguments.size else ""
    options += "" if arguments.signature is None else f", signature={text(arguments.signature)}"
    loading = f"g = av.load({text(str(model))}{options})"
    source = f"import armviz as av\n\n{loading}\nav.explore(g, full_window=True)"
    stem = re.sub(r"[^\w-]+", "-", model.stem, flags=re.ASCII)[:60]
    path = folder / f"explore-{stem}-{hashlib.sha256(source.encode()).hexdigest()[:6]}.ipynb"
    if not path.exists():
        _write(path, json.dumps(_notebook(source), indent=1).encode())
    return path, source


def _notebook(source: str) -> dict[str, object]:
    hint = "The explorer's edits reach `g`, not the model's file. Running the cell starts afresh."
    code: dict[str, object] = {
        "cell_type": "code",
        "source": source,
        "outputs": [],
        "execution_count": None,
    }
    return {
        "cells": [
            {"id": "explore", "metadata": {}, **code},
            {"id": "hint", "metadata": {}, "cell_type": "markdown", "source": hint},
        ],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
