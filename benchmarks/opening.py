"""From `av.explore(av.load(path))` to a drawn graph in JupyterLab, against Netron.

python -m benchmarks.opening [part of a model's name]

armviz's time runs from the command that runs the cell, in a kernel that has shown one explorer, to
the second frame after the graph is drawn. Netron's runs from navigation to the same point.
"""

import json
import subprocess
import sys
from statistics import geometric_mean, median

from benchmarks.report import TOOLS, deep_model, heading, row
from tests.support.lab import running_lab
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


def our_time(notebook, path):
    times = []
    for _ in range(REPEATS):
        notebook.write(f"explorer = av.explore(av.load({str(path)!r})); explorer")
        notebook.page.wait_for_selector(".armviz-graph", state="detached")
        notebook.page.wait_for_timeout(300)
        times.append(notebook.page.evaluate(OPEN))
        notebook.python("explorer.close(); explorer.wait()")
    return median(times)


def netron_time(path):
    command = [sys.executable, TOOLS / "time_viewers.py", "--tool=netron", f"--repeats={REPEATS}"]
    result = subprocess.run([*command, path], capture_output=True, check=True)
    return json.loads(result.stdout)["all_nodes_s"] * 1000


def main(pattern=""):
    models = [*map(deep_model, (100, 1000, 10000)), *sorted(PUBLIC.glob("*/*"))]
    models = [p for p in models if p.suffix in (".onnx", ".tflite", ".armnn") and pattern in p.name]
    with running_lab() as lab:
        notebook = lab.open()
        notebook.python("import armviz as av")
        for path in {path.suffix: path for path in reversed(models)}.values():
            our_time(notebook, path)  # The libraries of each format are imported before timing.
        ours = [our_time(notebook, path) for path in models]
    heading("Model", "armviz, ms", "Netron, ms", "Times as fast")
    ratios = []
    for path, time in zip(models, ours, strict=True):
        theirs = netron_time(path)
        ratios.append(theirs / time)
        row(path.name, f"{time:.0f}", f"{theirs:.0f}", f"{ratios[-1]:.1f}×")
    row("Geometric mean", "", "", f"{geometric_mean(ratios):.1f}×")


if __name__ == "__main__":
    main(*sys.argv[1:])
