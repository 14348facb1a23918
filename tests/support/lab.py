"""A real JupyterLab on the loopback address, driven in Chromium. Tests and benchmarks share it."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
from jupyter_client import BlockingKernelClient
from playwright.sync_api import sync_playwright

CHROMIUM = os.environ.get("ARMVIZ_CHROMIUM") or shutil.which("chromium")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
PANEL = "jupyterapp.shell.currentWidget"
IDLE = f"window.jupyterapp && {PANEL}?.sessionContext?.session?.kernel?.status === 'idle'"


class Notebook:
    """One open notebook. `errors` collects what the page logs as an error once its kernel is up."""

    def __init__(self, page):
        self.page, self.errors = page, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda log: log.type == "error" and self.errors.append(log.text))

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }"
        self.page.evaluate(script, [name, arguments])

    def show(self, source):
        """Run code in the first cell, and wait for the explorer that it ends with."""
        self.write(source)
        self.command("notebook:run-cell")
        self.page.wait_for_selector(".armviz-graph[data-drawn], [data-mime-type*=stderr]")
        failure = self.page.locator("[data-mime-type*=stderr]")
        assert not failure.count(), failure.first.inner_text()
        self.page.locator(".armviz-explorer").first.scroll_into_view_if_needed()

    def write(self, source):
        script = f"""source => {{
            const notebook = {PANEL}.content;
            notebook.activeCellIndex = 0;
            notebook.activeCell.model.clearExecution();
            notebook.activeCell.model.sharedModel.setSource(source);
        }}"""
        self.page.evaluate(script, source)

    def python(self, code):
        """Run code in the kernel, and return what it prints."""
        script = f"""async code => {{
            const future = {PANEL}.sessionContext.session.kernel.requestExecute({{code}});
            let printed = "";
            future.onIOPub = message => {{ printed += message.content.text ?? ""; }};
            const reply = (await future.done).content;
            if (reply.status !== "ok") throw new Error(reply.traceback.join("\\n"));
            return printed.trim();
        }}"""
        return self.page.evaluate(script, code)

    def value_of(self, expression):
        """The value of an expression in the kernel, which must print as JSON."""
        return json.loads(self.python(f"print(__import__('json').dumps({expression}))"))

    def expect_python(self, expression, expected):
        """A gesture and a request to run code take different ways to the kernel, so it retries."""
        deadline = time.monotonic() + 20
        while (value := self.value_of(expression)) != expected and time.monotonic() < deadline:
            time.sleep(0.05)
        assert value == expected, f"{expression} is {value}, not {expected}"

    def close(self):
        self.page.close()

    def use_theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(
            f"body[data-jp-theme-name='JupyterLab {name}']", state="attached"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")


def cell_position(canvas, row, column):
    """The middle of a cell of a tensor's first tile, from the corner of its canvas."""
    left, top, cell = json.loads(canvas.get_attribute("data-geometry"))
    return {"x": left + (column + 0.5) * cell["width"], "y": top + (row + 0.5) * cell["height"]}


class VoilaPage(Notebook):
    """A dashboard has no cells to run code in, so `python` goes straight to its kernel."""

    def __init__(self, page, runtime):
        super().__init__(page)
        config = json.loads(page.locator("#jupyter-config-data").text_content())
        self._client = BlockingKernelClient()
        self._client.load_connection_file(str(runtime / f"kernel-{config['kernelId']}.json"))
        self._client.start_channels()
        self._client.wait_for_ready(60)

    def close(self):
        self._client.stop_channels()
        super().close()

    def python(self, code):
        printed = []
        reply = self._client.execute_interactive(
            code,
            timeout=60,
            output_hook=lambda message: printed.append(message["content"].get("text", "")),
        )
        assert reply["content"]["status"] == "ok", reply["content"]
        return "".join(printed).strip()


class Lab:
    """The server, which has Notebook 7 and Voilà among its extensions."""

    def __init__(self, folder, server, browser):
        self.folder, self._server, self._browser = folder, server, browser

    def open(self, name=None, *, width=1400, height=1000, scale=1):
        """Open a notebook that is in `folder`, or else a new one with one empty cell."""
        path = f"lab/workspaces/{secrets.token_hex(4)}/tree/{name or self._new_notebook()}"
        page = self._visit(path, width, height, scale)
        page.wait_for_function(IDLE, timeout=90_000)
        page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        page.wait_for_selector("#jupyterlab-splash", state="detached")
        return Notebook(page)

    def open_in_notebook_7(self):
        page = self._visit(f"notebooks/{self._new_notebook()}")
        page.wait_for_function(IDLE, timeout=90_000)
        return Notebook(page)

    def open_in_voila(self, source):
        page = self._visit(f"voila/render/{self._new_notebook(source)}")
        page.wait_for_selector(".armviz-graph[data-drawn]", timeout=90_000)
        return VoilaPage(page, self.folder.with_name("runtime"))

    def open_file(self, path):
        """The page, and lists that collect its errors and its requests."""
        page, requests = self._browser.new_page(), []
        errors = Notebook(page).errors
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector(".armviz-graph[data-drawn]")
        return page, errors, requests

    def _new_notebook(self, source=""):
        name = f"{secrets.token_hex(4)}.ipynb"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = [nbformat.v4.new_code_cell(source)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.folder / name)
        return name

    def _visit(self, path, width=1400, height=1000, scale=1):
        viewport = {"width": width, "height": height}
        page = self._browser.new_page(viewport=viewport, device_scale_factor=scale)
        page.goto(f"{self._server['url']}{path}?token={self._server['token']}", timeout=90_000)
        return page


@contextmanager
def running_lab():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        root = Path(scratch)
        (folder := root / "notebooks").mkdir()
        process = _start(root, folder)
        try:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
            yield Lab(folder, _address(root, process), browser)
            browser.close()
        finally:
            process.terminate()
            process.wait()


def _start(root, folder):
    for plugin, values in SETTINGS.items():
        path = root / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    environment = {
        **os.environ,
        "JUPYTERLAB_SETTINGS_DIR": str(root / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(root / "workspaces"),
        "JUPYTER_CONFIG_DIR": str(root / "config"),
        "JUPYTER_RUNTIME_DIR": str(root / "runtime"),
        "IPYTHONDIR": str(root / "ipython"),
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"),
        *("--LabApp.extension_manager=readonly", "--LabApp.news_url=None"),
        f"--LabApp.extra_labextensions_path={root / 'extensions'}",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with (root / "log").open("w") as log:
        return subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)


def _address(root, process):
    while process.poll() is None:
        if "is running at" in (root / "log").read_text():
            with suppress(StopIteration, ValueError):  # The file is written after that line.
                return json.loads(next((root / "runtime").glob("jpserver-*.json")).read_text())
        time.sleep(0.1)
    raise RuntimeError((root / "log").read_text())
