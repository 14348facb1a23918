"""Take the screenshots in assets/ from a real JupyterLab: python -m scripts.screenshots"""

from pathlib import Path

from tests.support.lab import cell_position, running_lab
from tests.support.models import CASES, PUBLIC
from tests.widgets.browser.gestures import group

ASSETS = Path(__file__).parents[1] / "assets"


def save(notebook, name):
    notebook.python("explorer.wait()")
    notebook.page.wait_for_timeout(1200)
    notebook.page.locator(".armviz-explorer").screenshot(path=ASSETS / f"{name}.png")


def output_cell(notebook, row, column):
    """The output's canvas, and where on it a cell is."""
    notebook.python("explorer.wait()")
    notebook.page.wait_for_timeout(500)
    canvas = notebook.page.locator("[data-caption=output] canvas")
    return canvas, cell_position(canvas, row, column)


def main():
    with running_lab() as lab:
        notebook = lab.open(scale=1.5)
        notebook.python("import armviz as av; from armviz import examples")

        notebook.show("explorer = av.explore(examples.tour(), 'resize', height=660); explorer")
        notebook.python("explorer.graph.edit('resize', target_height=14)")
        canvas, position = output_cell(notebook, 5, 8)
        canvas.hover(position=position)
        save(notebook, "explorer")

        model = CASES / "two_faults_skip_concat_and_gemm.onnx"
        notebook.show(f"explorer = av.explore(av.load({str(model)!r})); explorer")
        save(notebook, "debugging")

        model = CASES.parent / "exported" / "baked_vit_batch.onnx"
        notebook.show(f"explorer = av.explore(av.load({str(model)!r})); explorer")
        for title in ("layers.0…2 ×3", "layers.0"):
            group(notebook.page, title).locator(".armviz-toggle").click()
        group(notebook.page, "attention").locator(".armviz-band").click()
        save(notebook, "groups")

        notebook.use_theme("Dark")
        model = PUBLIC / "tflite" / "blazeface_back_float16.tflite"
        notebook.show(f"explorer = av.explore(av.load({str(model)!r}), 'conv2d_10'); explorer")
        canvas, position = output_cell(notebook, 22, 25)
        canvas.click(position=position)
        save(notebook, "blazeface")


if __name__ == "__main__":
    main()
