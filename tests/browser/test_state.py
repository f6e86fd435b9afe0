"""The pages keep their state: against late echoes, Back, a refresh and a finger."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from benchmarks.dashboard import link_to, served
from rda_core import Experiment
from rda_core.store import files, queue, sweeps
from rda_core.store.records import Outcome
from rda_core.store.run import all_runs, holding

LESSON = """
title = "Mine"
""" + "".join(
    f"""
[[steps]]
title = "Step {number}"
text = ""
question = "Well?"
answers = [{{ choice = "Yes", when = "1 > 0", conclusion = "" }}, {{ choice = "No", conclusion = "" }}]
"""
    for number in (1, 2)
)


@pytest.fixture(scope="module")
def url(browser, stored, tmp_path_factory):
    """A dashboard whose runs stay queued, since the test holds the turn to train."""
    home = tmp_path_factory.mktemp("state")
    shutil.copytree(stored.folder, home / "runs" / stored.run_id)
    (home / "lessons").mkdir()
    (home / "lessons" / "mine.toml").write_text(LESSON, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RDA_HOME", str(home))
        with holding("training"), served(home) as (_, port):
            yield f"http://127.0.0.1:{port}"
            for run in queue.waiting():
                queue.cancel(run)


def settled(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def enter(page, label, value):
    page.get_by_label(label, exact=True).fill(str(value))
    page.keyboard.press("Enter")


def open_training_settings(page):
    page.get_by_text("All settings").click()
    page.locator(".st-key-group-Training summary").click()


def slowed(page):
    """Gives a block that holds back the server's answers, so that a live run's refresh leaves with old values."""
    waiting, holding_back = [], False

    def connect(socket):
        def pass_on(message):
            waiting.append((socket, message))
            release()

        socket.connect_to_server().on_message(pass_on)

    def release():
        while waiting and not holding_back:
            socket, message = waiting.pop(0)
            socket.send(message)

    @contextmanager
    def slow_line():
        nonlocal holding_back
        holding_back = True
        yield
        page.wait_for_timeout(2200)
        holding_back = False
        release()
        page.wait_for_timeout(1000)

    page.route_web_socket(re.compile("stream"), connect)
    return slow_line


def test_training_again_while_a_run_is_live_stays_on_the_new_run(url, page):
    slow_line = slowed(page)
    page.goto(f"{url}/?preset=toy")
    page.locator(".st-key-train button:enabled").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    open_training_settings(page)
    for seed in (1, 2):
        enter(page, "Seed", seed)
        expect(page).to_have_url(re.compile(f"seed={seed}"))
        expect(page.locator(".st-key-train button")).to_be_enabled()
        with slow_line():
            page.locator(".st-key-train button").click()
        [newest] = [run for run in all_runs() if run.config.seed == seed]
        expect(page).to_have_url(f"{url}/?run={newest.run_id}")
        expect(page.get_by_label("Seed", exact=True)).to_have_value(str(seed))
    expect(page.get_by_text("behind 2 other runs")).to_be_visible()

    [earlier] = [run for run in all_runs() if run.config.seed == 1]
    page.get_by_role("combobox", name="Run", exact=True).click()
    with slow_line():  # The refresh now carries the form's old seed too.
        page.get_by_role("option", name=earlier.run_id[-6:]).click()
    expect(page).to_have_url(f"{url}/?run={earlier.run_id}")
    expect(page.get_by_label("Seed", exact=True)).to_have_value("1")

    link_to(page, "Runs").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text(earlier.run_id)
    queue.cancel(queue.waiting()[0])
    page.wait_for_timeout(3000)
    expect(page.get_by_role("dialog")).to_contain_text(earlier.run_id)


def test_the_form_survives_folding_a_refresh_and_a_visit_elsewhere(url, page):
    page.goto(f"{url}/?preset=toy&epochs=7")
    open_training_settings(page)
    enter(page, "Name of the run", "Kept")
    expect(page).to_have_url(re.compile("name=Kept"))
    enter(page, "Seed", 2.5)
    expect(page.get_by_text("seed: should be a valid integer")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Leave out seed").click()
    expect(page.locator(".st-key-train button")).to_be_enabled()
    link_to(page, "Lessons").click()
    expect(page.locator(".rda-title h1")).to_have_text("Lessons")
    link_to(page, "Experiment").click()
    expect(page.get_by_text("Also changed: epochs = 7")).to_be_visible()
    page.locator(".st-key-train button:enabled").click()
    expect(page).not_to_have_url(re.compile("name="))
    assert [run.config for run in all_runs() if run.request.name == "Kept"] == [Experiment.preset("toy", epochs=7)]


def test_one_press_of_back_undoes_one_step(url, page, stored):
    page.goto(f"{url}/lessons?lesson=mine&projector=1")
    page.get_by_text("Yes", exact=True).click()
    page.get_by_role("button", name="Reveal the result").click()
    expect(page.get_by_text("As you predicted")).to_be_visible()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("question 2 of 2")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("question 1 of 2")).to_be_visible()
    expect(page.get_by_text("As you predicted")).to_be_visible()

    page.goto(f"{url}/?run={stored.run_id}")
    expect(page.get_by_role("button", name="New run from these settings")).to_be_visible()
    page.get_by_text("Relabel (ours)").click()
    expect(page.get_by_text("The run before")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("button", name="New run from these settings")).to_be_visible()
    expect(page.get_by_role("switch", name="Relabel (ours)")).not_to_be_checked()


def test_a_tap_opens_the_cell_under_the_finger_with_all_its_seeds(url, visitor):
    sweep = sweeps.record(Experiment.preset("toy"), {"blocks": [1, 3], "seed": [0, 1]})
    for cell in sweep.cells:
        metrics = {"attack_success": cell.values["blocks"] / 10 + cell.values["seed"] / 2}
        run = sweep.prepare(cell)
        score = {"metrics": metrics, "model": "mlp", "members": 1, "attack_images": 0}
        files.write_json(run.folder / "scores.json", {"undefended": score, "vote": score})
        run.end(Outcome(status="done", seconds=1))
    page = visitor(has_touch=True, is_mobile=True)
    page.goto(f"{url}/what_if?sweep={sweep.sweep_id}")
    for place, expected in ((0, ["10.0%", "60.0%"]), (1, ["30.0%", "80.0%"]), (1, ["30.0%", "80.0%"])):
        expect(page.locator(".st-key-map .textpoint")).to_have_count(2)
        settled(page)
        page.wait_for_timeout(500)
        box = page.locator(".st-key-map .barlayer .point").nth(place).bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        seeds = page.get_by_role("dialog").get_by_role("link")
        expect(seeds).to_contain_text([f"Seed {seed}: {value}" for seed, value in enumerate(expected)])
        page.get_by_role("dialog").get_by_role("button", name="Close").tap()
        expect(page.get_by_role("dialog")).to_have_count(0)
