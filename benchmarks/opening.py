"""From `av.explore(av.load(path))` to a drawn graph in JupyterLab, against Netron.

python -m benchmarks.opening [part of a model's name | external]

armviz's time runs from the command that runs the cell to the second frame after the graph is drawn.
Each model gets a new page, and a new kernel that has only run `import armviz`. Netron's time runs
from navigation, in a new browser, to the same point.
"""

import compileall
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median

import armviz
from benchmarks.report import TOOLS, deep_model, external_model, heading, row
from tests.support.lab import PANEL, running_lab
from tests.support.models import PUBLIC

REPEATS = 3
OPEN = """async () => {
    const start = performance.now();
    jupyterapp.commands.execute("notebook:run-cell");
    await new Promise(done => {
        const drawn = () => document.querySelector(".armviz-graph[data-drawn]");
        const poll = () => drawn() ? done() : requestAnimationFrame(poll);
        poll();
    });
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    return performance.now() - start;
}"""


def our_times(lab, path):
    """Those of a kernel's first open, and of its later ones."""
    notebook, times = lab.open(), []
    notebook.python("import armviz as av")
    for _ in range(1 + REPEATS):
        notebook.write(f"explorer = av.explore(av.load({str(path)!r})); explorer")
        notebook.page.wait_for_selector(".armviz-graph", state="detached")
        notebook.page.wait_for_timeout(300)
        times.append(notebook.page.evaluate(OPEN))
        notebook.python("explorer.close(); explorer.wait()")
    notebook.page.evaluate(f"{PANEL}.sessionContext.shutdown()")
    notebook.close()
    return times[0], median(times[1:])


def netron_time(path):
    command = [sys.executable, TOOLS / "time_viewers.py", "--tool=netron", f"--repeats={REPEATS}"]
    result = subprocess.run([*command, path], capture_output=True, check=True)
    return json.loads(result.stdout)["all_nodes_s"] * 1000


def against_netron(lab, pattern):
    hub = os.environ.get("ARMVIZ_HUB_MODELS")
    models = [*map(deep_model, (100, 1000, 10000)), *sorted(PUBLIC.glob("*/*"))]
    models += sorted(Path(hub).glob("*.onnx")) if hub else []
    models = [p for p in models if p.suffix in (".onnx", ".tflite", ".armnn") and pattern in p.name]
    heading("Model", "Netron, ms", "First open, ms", "Times as fast", "Again, ms", "Times as fast")
    ratios = []
    for path in models:
        (first, again), theirs = our_times(lab, path), netron_time(path)
        ratios.append((theirs / first, theirs / again))
        cells = (f"{first:.0f}", f"{theirs / first:.1f}×", f"{again:.0f}", f"{theirs / again:.1f}×")
        row(path.name, f"{theirs:.0f}", *cells)
    first, again = map(geometric_mean, zip(*ratios, strict=True))
    row("Geometric mean", "", "", f"{first:.1f}×", "", f"{again:.1f}×")


def against_tiny_weights(lab):
    heading("To drawn", "2 GB of external data, ms", "Tiny weights, ms", "Ratio")
    models = [external_model(width) for width in (2048, 8)]
    turns = [[our_times(lab, path) for path in models] for _ in range(REPEATS)]
    for n, title in enumerate(["First open", "Again"]):
        large, tiny = (median(turn[model][n] for turn in turns) for model in (0, 1))
        row(title, f"{large:.0f}", f"{tiny:.0f}", f"{large / tiny:.2f}×")


def main(pattern=""):
    compileall.compile_dir(Path(armviz.__file__).parent, quiet=1)  # as pip does
    with running_lab() as lab:
        if pattern != "external":
            against_netron(lab, pattern)
        if pattern in ("", "external"):
            against_tiny_weights(lab)


if __name__ == "__main__":
    main(*sys.argv[1:])
