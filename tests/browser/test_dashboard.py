"""The dashboard as a user meets it: a real server, a real worker and a real browser."""

import re
import shutil
from urllib.parse import urlencode

from playwright.sync_api import expect

from app import MENUS
from benchmarks.dashboard import link_to
from rda_core.evaluation import projections
from rda_core.store.run import all_runs

PAGES = {"" if name == "experiment" else name: title for menu in MENUS.values() for name, title in menu.items()}
STORED = [path for path in reversed(PAGES) if path != "playground"]  # That one shows no stored run.


def wait_for_chart(page):
    """Until the chart with thumbnails answers the pointer."""
    expect(page.locator(".rda-thumbnail[data-ready]")).to_have_count(1)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def test_a_run_survives_a_refresh_and_a_new_server_opens_it_by_its_links(serve, page, home, tiny):
    experiment = tiny(attack_images=4, budget=0.5)
    page.goto(f"{serve(home)}/?{urlencode({name: 'auto' if value is None else value for name, value in experiment})}")
    try:
        page.locator(".st-key-train button").click()
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        page.reload()
        expect(page.locator(".rda-verdict")).to_contain_text("clean accuracy")
    finally:
        (home / "worker.json").unlink(missing_ok=True)  # Ends the worker.
    [run] = all_runs()
    assert run.config == experiment
    expect(page.locator(".rda-cards")).to_contain_text(f"{run.metrics['clean_accuracy']:.1%}")

    fresh = serve(home)
    page.set_viewport_size({"width": 1024, "height": 768})  # The last menu must not fold away.
    for path in STORED:
        page.goto(f"{fresh}/{path}?run={run.run_id}")
        expect(page.locator(".rda-title h1")).to_have_text(PAGES[path])
        expect(page.get_by_role("navigation").get_by_role("button", name="Compare")).to_be_visible()
        if path == "features":
            expect(page.get_by_text("t-SNE of the features")).to_be_visible()
        expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        expect(page.get_by_test_id("stException")).to_have_count(0)
    assert projections.stored(run, "vote", "tsne") is not None


def test_selections_show_images_and_links_restore_them(serve, page, stored, home, tmp_path):
    shutil.copytree(stored.folder, home / "runs" / stored.run_id)
    address = serve(home)

    page.goto(f"{address}/features?map=PCA&kinds=triggered+target")
    wait_for_chart(page)
    page.locator(".scatterlayer path.point").first.hover(force=True)
    expect(page.locator(".rda-thumbnail")).to_be_visible()
    box = page.locator(".nsewdrag").first.bounding_box()
    left, top, right, bottom = box["x"] + 2, box["y"] + 2, box["x"] + box["width"] - 2, box["y"] + box["height"] - 2
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in ((right, top), (right, bottom), (left, bottom), (left, top + 20)):
        page.mouse.move(*corner, steps=2)
    page.mouse.up()
    expect(page.get_by_text("200 images selected")).to_be_visible()
    page.get_by_role("radio", name="Vote of 3 blocks").click()
    expect(page.get_by_role("heading", name="Vote of 3 blocks")).to_be_visible()
    page.reload()
    expect(page.get_by_text("200 images selected")).to_be_visible()
    expect(page.get_by_role("heading", name="Vote of 3 blocks")).to_be_visible()

    link_to(page, "Votes").click()
    expect(page.get_by_text("Who voted for what")).to_be_visible()
    wait_for_chart(page)
    page.locator(".st-key-vote-map .barlayer .point").first.click(force=True)
    expect(page).to_have_url(re.compile(r"image=\d+"))
    first_zero = stored.arrays("test")["labels"].tolist().index(0)
    page.reload()
    expect(page.get_by_role("heading", name=f"Test image {first_zero}", exact=True)).to_be_visible()
    wait_for_chart(page)
    with page.expect_download() as saving:
        page.locator(".st-key-vote-map [data-title^='Download']").click(force=True)
    assert "True class" in saving.value.path().read_text(encoding="utf-8")
    assert saving.value.suggested_filename == "vote-map.svg"

    link_to(page, "Runs").click()
    with page.expect_download() as saving:
        page.get_by_role("button", name="Run archive").click()
    saving.value.save_as(tmp_path / "run.zip")
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete 1 run").click()
    expect(page.get_by_text("No run is stored yet")).to_be_visible()
    page.get_by_role("tab", name="Import").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "run.zip")
    page.get_by_role("button", name="Import and open").click()
    expect(page.locator(".rda-cards")).to_contain_text(f"{stored.metrics['clean_accuracy']:.1%}")
