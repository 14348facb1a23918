"""From a gesture to the painted result in JupyterLab, against ipywidgets.interact with matplotlib.

python -m benchmarks.editing

Each time runs from the DOM event to the end of the first frame that shows its result.
"""

from statistics import median

from benchmarks.report import deep_model, deep_transformer, heading, row
from tests.support.lab import running_lab
from tests.support.models import PUBLIC

EDITS = 60
PRELUDE = """
import armviz as av, networkx as nx, ipywidgets, matplotlib.pyplot as plt
from armviz import examples, layers as L
"""
# The peer is given armviz's own engine, so only the way to the screen differs.
INTERACT = """
g = examples.tour()
places = dict(image=(0, 3), pad=(0, 2), resize=(0, 1), dims=(1, 2), grey=(1, 1), stack=(0, 0))
def show(before):
    g.edit("pad", pad_list=[(0, 0), (before, 4), (4, 4), (0, 0)])
    run = g.run()
    figure, axes = plt.subplots(1, 2 + with_graph, figsize=(8 + 4 * with_graph, 4))
    figure.suptitle(g.validate().headline)
    for axis, name in zip(axes[-2:], ("image", "pad")):
        axis.imshow(run[name][0])
        axis.set_title(f"{name} {g[name].outputs[0].shape}")
    if with_graph:
        graph = nx.DiGraph(g.to_networkx())
        nx.draw(graph, places, axes[0], with_labels=True)
        shapes = nx.get_edge_attributes(graph, "shape")
        nx.draw_networkx_edge_labels(graph, places, shapes, ax=axes[0], rotate=False)
    plt.show()
ipywidgets.interact(show, before=ipywidgets.IntText(4));
"""
HELPERS = """
window.painted = () => new Promise(done => requestAnimationFrame(() => {
    const channel = new MessageChannel();
    channel.port1.onmessage = () => done(performance.now());
    channel.port2.postMessage(0);
}));
window.until = test => new Promise(done => {
    const watcher = new MutationObserver(() => test() && (watcher.disconnect(), done()));
    watcher.observe(document.body, {subtree: true, childList: true, attributes: true});
    if (test()) watcher.disconnect(), done();
});
window.pause = time => new Promise(done => setTimeout(done, time));
"""
EDIT = """async ([selector, position, values, watched]) => {
    const found = () => document.querySelector(watched);
    const read = () => found()?.src ?? found()?.textContent;
    const times = [];
    for (const value of values) {
        await pause(150 + 17 * Math.random());
        const [box, before] = [document.querySelectorAll(selector)[position], read()];
        box.value = value;
        const start = performance.now();
        box.dispatchEvent(new Event("change", {bubbles: true}));
        await until(() => read() && read() !== before);
        await found().decode?.();
        times.push(await painted() - start);
    }
    return times;
}"""
SLIDE = """async ([name, values]) => {
    const slider = document.querySelector(`.armviz-named-size[data-name=${name}] [type=range]`);
    const labels = () => [...document.querySelectorAll(".armviz-shape")].map(x => x.textContent);
    const shows = value => () => labels().some(label => label.includes(`×${value}×`));
    const steps = [];
    for (const value of values) {
        await pause(150 + 17 * Math.random());
        slider.value = value;
        const start = performance.now();
        slider.dispatchEvent(new Event("input"));
        await until(shows(value));
        steps.push(await painted() - start);
    }
    const start = performance.now();
    slider.dispatchEvent(new Event("change"));
    await until(() => !document.querySelector(".armviz-explorer[data-preview]"));
    return [steps, await painted() - start];
}"""
TOGGLE = """async ([title, count]) => {
    const find = () => [...document.querySelectorAll(".armviz-group")].find(
        card => card.querySelector("title").textContent === title);
    const times = [];
    for (let step = 0; step < count; step++) {
        await pause(150 + 17 * Math.random());
        const before = find().ariaExpanded;
        const box = find().querySelector(".armviz-toggle").getBoundingClientRect();
        const click = {bubbles: true, detail: 1, clientX: box.x + 4, clientY: box.y + 4};
        const start = performance.now();
        find().dispatchEvent(new MouseEvent("click", click));
        await until(() => find() && find().ariaExpanded !== before);
        times.push(await painted() - start);
    }
    return times;
}"""
HOVER = """async count => {
    const canvas = document.querySelector("[data-caption=output] canvas");
    const read = () => document.querySelector(".armviz-working").textContent;
    const [left, top, cell] = JSON.parse(canvas.dataset.geometry);
    const [box, times] = [canvas.getBoundingClientRect(), []];
    for (let step = 0; step < count; step++) {
        await pause(60 + 17 * Math.random());
        const clientX = box.left + left + (0.5 + step % 3) * Math.max(cell.width, 4);
        const [before, start] = [read(), performance.now()];
        const clientY = box.top + top + 2;
        canvas.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY}));
        await until(() => read() !== before);
        times.push(await painted() - start);
    }
    return times;
}"""
PAN = """async zoomedOut => {
    const graph = document.querySelector(".armviz-graph");
    graph.focus();
    if (zoomedOut) graph.dispatchEvent(new KeyboardEvent("keydown", {key: "f"}));
    const [frames, start] = [120, await painted()];
    for (let frame = 0; frame < frames; frame++) {
        const zooms = frame % 4 === 3;
        const deltaY = zooms ? (frame % 8 === 3 ? -20 : 20) : 90;
        graph.dispatchEvent(new WheelEvent("wheel", {deltaY, ctrlKey: zooms, cancelable: true}));
        await new Promise(requestAnimationFrame);
    }
    return frames * 1000 / (performance.now() - start);
}"""


def edit_time(page, selector, position, values, watched=".armviz-output-shape"):
    boxes = f"{selector} .widget-text:is(.armviz-entry-box, .widget-interact *) input"
    cycle = [values[step % len(values)] for step in range(EDITS)]
    return median(page.evaluate(EDIT, [boxes, position, cycle, watched]))


def interact_time(notebook, with_graph):
    notebook.write(f"with_graph = {with_graph}{INTERACT}")
    notebook.command("notebook:run-cell")
    notebook.page.wait_for_selector(".widget-interact img")
    return edit_time(notebook.page, ".widget-interact", 0, (1, 2, 3), ".widget-interact img")


def explorer_on(notebook, source):
    notebook.show(f"explorer = av.explore({source}); explorer")
    notebook.python("explorer.wait()")
    notebook.page.wait_for_timeout(500)


def drag_lag(page):
    """From the end of a fast drag, to and fro, to the frame that shows its last value."""
    slider = page.locator(".armviz-field-pad_list .widget-slider").nth(2)
    handle, track = slider.locator(".noUi-handle").bounding_box(), slider.bounding_box()
    y = handle["y"] + handle["height"] / 2
    page.mouse.move(handle["x"] + handle["width"] / 2, y)
    page.mouse.down()
    for share in (0.8, 0.1, 0.8, 0.1, 0.8):
        page.mouse.move(track["x"] + track["width"] * share, y, steps=12)
    page.evaluate("""() => addEventListener("mouseup", () => {
        const start = performance.now();
        const shape = () => document.querySelector(".armviz-output-shape").textContent;
        window.lag = until(() => shape() === "1×28×32×3").then(painted).then(end => end - start);
    }, {once: true, capture: true})""")
    page.mouse.move(track["x"] - 20, y, steps=3)
    page.mouse.up()
    return page.evaluate("window.lag")


def toggle_times(notebook, toy):
    """The outermost group of a 2,000-layer model, and then the first one in that."""
    heading("A group of a 2,000-layer transformer", "First, ms", "Then, ms", "Time / a toy edit's")
    explorer_on(notebook, f"av.load({str(deep_transformer(2000))!r})")
    repeat = "explorer.graph.groups().groups[0]"
    for title, group in (("All the blocks", repeat), ("One of them", f"{repeat}.groups[0]")):
        first, *later = notebook.page.evaluate(
            TOGGLE, [notebook.value_of(f"{group}.name"), EDITS + 1]
        )
        ratios = f"{first / toy:.1f}× first, {median(later) / toy:.1f}× then"
        row(title, f"{first:.0f}", f"{median(later):.0f}", ratios)


def main():
    blazeface = f"av.load({str(PUBLIC / 'tflite' / 'blazeface_back_float16.tflite')!r})"
    with running_lab() as lab:
        notebook = lab.open()
        page = notebook.page
        page.evaluate(f"() => {{ {HELPERS} }}")
        notebook.python(PRELUDE)
        peer, bare = (interact_time(notebook, with_graph) for with_graph in (True, False))

        heading("Edit to paint", "ms", "Speed / `interact`", "Speed / `interact`, no graph")
        row("`interact`: the tour's graph, shapes, errors and tensors", f"{peer:.0f}", "", "")
        row("`interact`, no graph: only the errors and the two tensors", f"{bare:.0f}", "", "")
        for title, source, field, position, values in (
            ("The tour's pad", "examples.tour(), 'pad'", "pad_list", 2, (1, 2, 3)),
            (
                "The tour's resize, making and clearing an error",
                "examples.tour(), 'resize'",
                "target_height",
                0,
                (9, 20),
            ),
            (
                "BlazeFace's first stride, which changes every shape",
                blazeface,
                "stride_y",
                0,
                (1, 2),
            ),
            (
                "1,000 layers, a stride halfway, making and clearing an error",
                f"av.load({str(deep_model(1000))!r}), 'b100_conv1'",
                "stride_y",
                0,
                (2, 1),
            ),
            (
                "1,000 layers, the input's height, which changes every shape",
                f"av.load({str(deep_model(1000))!r}), 'input'",
                "shape",
                2,
                (17, 18),
            ),
        ):
            explorer_on(notebook, source)
            ours = edit_time(page, f".armviz-field-{field}", position, values)
            row(title, f"{ours:.0f}", f"{peer / ours:.1f}×", f"{bare / ours:.1f}×")

        explorer_on(notebook, f"av.load({str(deep_transformer(2000))!r}), 'b1_softmax'")
        steps, drop = page.evaluate(SLIDE, ["seq", [17 + step % 7 for step in range(EDITS)]])
        for title, ours in (("a step of a drag", median(steps)), ("the drop", drop)):
            title = f"2,000-layer transformer, a named size: {title}"
            row(title, f"{ours:.0f}", f"{peer / ours:.1f}×", f"{bare / ours:.1f}×")

        explorer_on(notebook, "examples.tour(), 'pad'")
        toggle_times(notebook, edit_time(page, ".armviz-field-pad_list", 2, (1, 2, 3)))

        heading("Gesture", "Result")
        explorer_on(notebook, "examples.tour(), 'pad'")
        row("The last value of a fast drag", f"{drag_lag(page):.0f} ms")
        for title, source in (
            ("the tour's resize", "examples.tour(), 'resize'"),
            ("BlazeFace's first convolution", blazeface),
        ):
            explorer_on(notebook, source)
            row(f"Hover to highlight, {title}", f"{median(page.evaluate(HOVER, EDITS)):.0f} ms")
        explorer_on(notebook, f"av.load({str(deep_model(10000))!r})")
        notebook.python("explorer.handle({'action': 'show_groups', 'on': False})")
        page.wait_for_selector(".armviz-group", state="detached")
        for title, whole in (("at reading size", False), ("all in view", True)):
            row(
                f"Pan and zoom, 10,000 layers, {title}",
                f"{page.evaluate(PAN, whole):.0f} frames a second",
            )


if __name__ == "__main__":
    main()
