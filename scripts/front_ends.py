"""Install the last commit from its git URL, and use the tour in each front end: make front-ends"""

import os
import re
import subprocess
import tempfile
import time
import venv
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.lab import CHROMIUM, FLAGS, IDLE, Notebook

CHECKOUT = Path(__file__).resolve().parents[1]
TOUR = "armviz-notebooks/01-tour.ipynb"
JUPYTER = ("--no-browser", "--allow-root", "--expose-app-in-browser")
FRONT_ENDS = {
    "JupyterLab": ("armviz", "lab", *JUPYTER),  # First, since it puts the tour in the folder.
    "Notebook": (
        "jupyter",
        "notebook",
        f"--JupyterNotebookApp.default_url=/notebooks/{TOUR}",
        *JUPYTER,
    ),
    "Voilà": ("voila", TOUR, "--no-browser", "--Voila.ip=127.0.0.1"),
}


@contextmanager
def serving(command, folder):
    """Start a front end from the new environment, and give the address that it prints."""
    programs, log = folder / "venv" / "bin", folder / "log"
    environment = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "HOME": str(folder)}
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        while not (found := re.search(r"http://127\.0\.0\.1\S+", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        yield found[0]
    finally:
        server.terminate()
        server.wait()


def drag_a_pad(page, *, runs_itself):
    if not runs_itself:
        page.wait_for_function(IDLE)
        page.locator(".jp-CodeCell .cm-content").first.click()
        Notebook(page).command("notebook:run-cell")
    explorer = page.locator(".armviz-explorer").first
    box = explorer.locator(".armviz-field-pad_list .armviz-entry-box input").nth(2)
    box.fill("9")
    box.press("Enter")
    expect(explorer.locator(".armviz-output-shape")).to_have_text("1×37×32×3")


def main():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        venv.create(folder / "venv", with_pip=True)
        packages = (f"git+{CHECKOUT.as_uri()}", "notebook", "voila")
        subprocess.run([folder / "venv" / "bin" / "pip", "install", "-q", *packages], check=True)
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        for name, command in FRONT_ENDS.items():
            with serving(command, folder) as address, browser.new_page() as page:
                page.set_default_timeout(90_000)
                page.goto(address)
                drag_a_pad(page, runs_itself=name == "Voilà")
            print(f"{name}: the tour's explorer works")


if __name__ == "__main__":
    main()
