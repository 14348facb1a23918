"""Edits that race the worker neither deadlock nor leave a stale value on show."""

import random
import subprocess
import sys
import threading
import time
from itertools import count

import numpy as np

import armviz as av
from armviz import examples, layers as L
from tests.support.explorers import Driver
from tests.support.interrupts import interrupted

SELECT_WITHIN_A_STEP = """
import time, armviz as av
from armviz import examples, layers as L
pads = {f"pad{n}": L.Pad(pad_list=[(0, 0)]) for n in range(450)}
g = examples.chain(examples.ramp(2), **pads)
explorer = av.explore(g)
g.edit("pad9", pad_list=[(-1, 0)])
with g.editing():
    time.sleep(0.5)
    explorer.select("pad3")
assert explorer.wait(20) and explorer.selected == "pad3"
"""


def test_a_cell_that_holds_the_graph_may_use_the_explorer():
    subprocess.run([sys.executable, "-c", SELECT_WITHIN_A_STEP], check=True, timeout=60)


class Dawdle(av.Layer):
    """Slow, and the user's own, so its values are always left to the worker."""

    def compute(self, site, x):
        time.sleep(0.004)
        return x


def padded():
    pad = L.Pad(pad_list=[(1, 0)])
    return examples.chain(np.float32([5]), pad=pad, slow=Dawdle(), slower=Dawdle())


def test_edits_at_any_point_of_the_workers_job_end_in_the_last_value():
    ui, chance = Driver(padded(), "slower"), random.Random(0)
    for value in range(1, 61):
        ui.graph.edit("pad", pad_value=value)
        ui.explorer.wait(chance.uniform(0.025, 0.045))
        if ui._surface.pending is None or value % 10 == 0:
            assert ui.numbers_of("output") == [str(value), "5"]


def test_gestures_and_edits_from_other_threads_are_shown_by_the_explorers_own():
    ui, painters = Driver(padded(), "slower"), set()
    ui._surface.observe(lambda _: painters.add(threading.current_thread()))

    def edit():
        for value in range(200):
            ui.graph.edit("pad", pad_value=value)

    def click():
        for layer in ["pad", "slow", "slower"] * 30:
            ui.do("select", layer=layer)

    threads = [threading.Thread(target=each, daemon=True) for each in (edit, click)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        ui.explorer.wait(0.01)
    assert (ui.numbers_of("output"), ui.explorer.selected) == (["199", "5"], "slower")
    assert painters == {threading.current_thread()}


def test_a_paint_that_is_interrupted_is_made_again():
    ui = Driver(examples.chain(np.float32([5]), pad=L.Pad(pad_list=[(0, 0)])), "pad")
    for line in count(150, 97):
        width = ui.graph["pad"].descriptor.pad_list[0][0] % 3 + 1
        if not interrupted(lambda n=width: ui.graph.edit("pad", pad_list=[(n, 0)]), line):
            break
        assert ui.numbers_of("output") == ["0"] * width + ["5"], line
        patched = ui.patch["cards"]["1"] if ui.patch else None  # It had been painted by then.
        assert (patched or ui.scene["cards"][1])["label"] == str(width + 1), line
        assert ui.boxes("pad_list")[0].value == str(width), line
    assert line > 1000
