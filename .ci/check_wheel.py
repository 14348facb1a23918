"""Use an installed armviz, without its extras, as a new user would. Run it in an empty folder."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import nbclient
import nbformat
from jupyter_core.paths import jupyter_runtime_dir

import armviz

CHECKOUT, PACKAGE = Path(__file__).parents[1], Path(armviz.__file__).parent
CASES = CHECKOUT / "tests" / "cases"
COMMAND = Path(sys.executable).with_name("armviz")
TOUR = "01-tour.ipynb"


def command(*words, status=0):
    done = subprocess.run([COMMAND, *words], capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done
    return done.stdout + done.stderr


def check_files():
    assert not PACKAGE.is_relative_to(CHECKOUT), "this is the checkout, not the wheel"
    static = [
        p.relative_to(CHECKOUT / "armviz") for p in CHECKOUT.glob("armviz/widgets/static/**/*.*")
    ]
    notebooks = [p.relative_to(CHECKOUT) for p in CHECKOUT.glob("notebooks/*.ipynb")]
    missing = [path for path in ["py.typed", *static, *notebooks] if not (PACKAGE / path).exists()]
    assert not missing, missing


def check_commands():
    model = CASES / "mirror_pad_before_conv.tflite"
    assert armviz.__version__ in command("--version")
    assert "No problems" in command("check", model)
    assert "MACs" in command("summary", model)
    assert "Wrote" in command("run", model, "--sample", "random", "--output", "out.npz")
    assert "Wrote" in command("draw", model, "--output", "graph.svg")
    assert "[onnx]" in command("check", CASES / "matmul_rank3_input.onnx", status=2)


def check_lab():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--no-browser", "--allow-root", f"--port={port}", "--port-retries=0"]
    with subprocess.Popen([COMMAND, "lab", *options]) as server:
        try:
            running = wait_for(server)
            assert running["hostname"] == "localhost", running
            url = f"{running['url']}api/contents/{TOUR}"
            assert status_of(url) == 403, "the server asks for no token"
            assert status_of(f"{url}?token={running['token']}") == 200
        finally:
            server.terminate()


def wait_for(server):
    record = Path(jupyter_runtime_dir(), f"jpserver-{server.pid}.json")
    deadline = time.monotonic() + 120
    while not (record.exists() and record.stat().st_size):
        assert server.poll() is None, "the server stopped"
        assert time.monotonic() < deadline, "the server did not start"
        time.sleep(0.2)
    time.sleep(1)  # It writes the record just before it listens.
    return json.loads(record.read_text())


def status_of(url):
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
            return response.status
    except HTTPError as error:
        return error.code


def check_tour():
    folder = Path("armviz-notebooks")
    tour = nbclient.execute(nbformat.read(folder / TOUR, 4), cwd=folder, timeout=120)
    shown = [output.get("data", {}) for cell in tour.cells for output in cell.get("outputs", ())]
    assert any("application/vnd.jupyter.widget-view+json" in each for each in shown), "no explorer"


for check in (check_files, check_commands, check_lab, check_tour):
    check()
    print(check.__name__, "passed")
