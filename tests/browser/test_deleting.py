"""Delete takes what its question names, once."""

from playwright.sync_api import expect

from rda_core import Experiment
from rda_core.store import sweeps
from rda_core.store.records import Outcome
from rda_core.store.run import all_runs, create


def ended(name, seed):
    run = create(Experiment(seed=seed), name=name)
    run.end(Outcome(status="cancelled", seconds=0))
    return run


def tick(page, row):
    page.locator(".dvn-scroller").click(position={"x": 16, "y": 52 + 35 * row}, delay=100)


def test_a_double_click_deletes_one_sweep_and_unseen_ticks_delete_nothing(serve, page, home):
    for name, values in (("First", [1, 2]), ("Second", [1, 3])):
        sweeps.record(Experiment.preset("toy"), {"blocks": values}, name=name)
    doomed, kept = sweeps.all_sweeps()
    url = serve(home)
    page.goto(f"{url}/what_if")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text(doomed.sweep_id)
    page.get_by_role("button", name="Delete the sweep and its 2 runs").click(click_count=3, delay=60)
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    assert [sweep.sweep_id for sweep in sweeps.all_sweeps()] == [kept.sweep_id]

    looked_at, hidden, wanted = (ended(name, seed) for seed, name in enumerate(("apple", "pear", "plum")))
    order = [run.run_id for run in all_runs()]
    page.goto(f"{url}/runs?run={looked_at.run_id}")
    expect(page.get_by_text(f"Run {looked_at.run_id} selected")).to_be_visible()
    tick(page, order.index(hidden.run_id))
    expect(page.get_by_text(f"Run {hidden.run_id} selected")).to_be_visible()
    for search, shown in (("plum", "Tick a run"), ("", f"Run {hidden.run_id} selected")):
        page.get_by_placeholder("Search").fill(search)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    tick(page, order.index(wanted.run_id))
    expect(page.get_by_text(f"Run {wanted.run_id} selected")).to_be_visible()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("plum")
    page.get_by_role("button", name="Delete 1 run").dblclick()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert {run.run_id for run in all_runs()} == {looked_at.run_id, hidden.run_id}
