"""The Playground in a real browser."""

import re

from playwright.sync_api import expect

from benchmarks.playground import WAITS, move, until
from rda_core import Experiment, run


def success(page, stage):
    return page.locator(f"tr[data-stage={stage}] td[data-metric=attack_success] b")


def test_it_gives_the_command_lines_numbers_and_keeps_its_state_in_the_address(page, serve, tmp_path):
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{serve(tmp_path)}/playground")
    until(page, WAITS["Robust accuracy"])
    for stage, metrics in run(Experiment.preset("playground")).stages.items():
        expect(success(page, stage)).to_have_text(f"{metrics['attack_success']:.1%}")
    expect(page.locator(".rda-playground .points path")).to_have_count(320)
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollHeight <= main.clientHeight")
    places = page.locator(".rda-playground .points path").evaluate_all(
        "all => all.map(each => each.getAttribute('transform'))"
    )
    pinned = success(page, "vote").inner_text()
    page.get_by_role("button", name="Pin", exact=True).click()
    expect(page.locator(".pinned")).to_contain_text("K = 20")

    for stop in (0, 10, 1, 9, 2):  # A drag: only the last answer may stay.
        move(page, "blocks", stop)
    three = run(Experiment.preset("playground", blocks=3)).stages["vote"]
    expect(success(page, "vote")).to_have_text(f"{three['attack_success']:.1%}")
    expect(page.locator("tr[data-stage=vote] td[data-metric=attack_success] small")).to_contain_text(
        f"{float(pinned[:-1]):.0f}"
    )
    assert (
        page.locator(".rda-playground .points path").evaluate_all(
            "all => all.map(each => each.getAttribute('transform'))"
        )
        == places
    )
    page.reload()
    expect(page.locator("tr[data-stage=vote] th")).to_have_text("Vote of 3 blocks")

    canvas = page.locator(".rda-editor canvas")
    canvas.click(position={"x": 5, "y": 110})
    page.wait_for_url("**at=0%2C23*")
    until(page, WAITS["The vote's figures"])
    assert success(page, "vote").inner_text() != f"{three['attack_success']:.1%}"
    expect(link := page.get_by_role("link", name="Train it in full")).to_have_attribute(
        "href", re.compile("trigger_image=")
    )
    link.click()
    expect(page.get_by_role("button", name="Train", exact=False).first).to_be_enabled()
    assert "blocks=3" in page.url and "trigger_image=" in page.url
    assert not list((tmp_path / "runs").glob("*"))
