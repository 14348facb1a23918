from playwright.sync_api import expect


def test_a_learner_repairs_a_graph_under_a_live_verdict(notebook):
    notebook.show(
        "from armviz import exercises\n"
        "broken = av.load(examples.model_path('broken_pool'))\n"
        "exercises.repair(broken).explore()"
    )
    page = notebook.page
    verdict = page.locator(".armviz-verdict")
    expect(verdict).to_contain_text("Look at axis 1 (H) of act")
    expect(page.locator(".armviz-problem").first).to_be_visible()
    expect(page.locator(".armviz-fixes:visible")).to_have_count(0)
    for field, then in (("pool_height", "axis 2 (W)"), ("pool_width", "Solved")):
        box = page.locator(f".armviz-field-{field} .armviz-entry-box input")
        box.fill("3")
        box.press("Enter")
        expect(verdict).to_contain_text(then)
