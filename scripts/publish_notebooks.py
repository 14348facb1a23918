"""Run the course's notebooks and save them with pictures, for readers who have no kernel.

python scripts/publish_notebooks.py [NOTEBOOK...]
"""

import os
import sys
import tempfile
from base64 import b64decode, b64encode
from io import BytesIO
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from PIL import Image

CHECKOUT = Path(__file__).resolve().parents[1]
WIDGET = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}


def publish(path: Path) -> None:
    notebook = nbformat.read(path, 4)
    environment = {**os.environ, "ARMVIZ_PICTURES": "1", "PYTHONPATH": str(CHECKOUT)}
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, record_timing=False, store_widget_state=False)
        client.execute(cwd=folder, env=environment)
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            make_still(output)
    text = nbformat.writes(notebook)
    for private in (CHECKOUT, Path(sys.prefix), Path(folder)):
        if f"{private}{os.sep}" in text:
            sys.exit(f"{path.name} shows a path under {private}, so it was not saved.")
    path.write_text(text + "\n", encoding="utf-8")


def make_still(output: NotebookNode) -> None:
    data = output.get("data", {})
    data.pop(WIDGET, None)
    if "image/png" in data:
        data["image/png"] = b64encode(smaller(b64decode(data["image/png"]))).decode()


def smaller(png: bytes) -> bytes:
    """With a palette, which takes about a third of the bytes."""
    image = Image.open(BytesIO(png)).convert("RGB").quantize()
    image.save(buffer := BytesIO(), "png", optimize=True)
    return buffer.getvalue()


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or sorted(CHECKOUT.glob("notebooks/*.ipynb"))):
        publish(path)
        print(f"{path.name}: {path.stat().st_size // 1000} kB")
