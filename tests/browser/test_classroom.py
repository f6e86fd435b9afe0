"""A class as its teacher and students meet it: `rda app --share` on loopback, a real worker and a real browser."""

import re
import shutil
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus

from benchmarks.dashboard import link_to
from benchmarks.viewer import Viewer, cookie_from, fetch, shared
from rda_core.store import files, sweeps
from rda_core.store.run import StoredRun, all_runs

PAGES = ("", "curves", "features", "votes", "inspector", "what_if", "lessons", "data", "runs")
PRIVATE = "unpublished-scans"
LESSON = """
title = "A lesson of my own"
[runs.toy]
preset = "toy"
epochs = 10
blocks = 3
[[steps]]
title = "Two clouds"
text = "There are {{toy.blocks}} blocks."
question = "Is the vote right on most?"
after = [{ show = "boundaries", models = ["toy.undefended", "toy"] }]
[[steps.answers]]
choice = "Yes"
when = "toy.clean_accuracy > 0.5"
conclusion = "It gets {{toy.clean_accuracy * 100:number}} in a hundred."
[[steps.answers]]
choice = "No"
conclusion = "It gets only {{toy.clean_accuracy * 100:number}} in a hundred."
"""


@pytest.fixture(scope="module")
def room(browser, stored, tmp_path_factory):
    """A class with one public run, one on the teacher's own data, and a lesson that the teacher wrote."""
    home = tmp_path_factory.mktemp("class")
    for run_id in (stored.run_id, "999999-private"):
        shutil.copytree(stored.folder, home / "runs" / run_id)
    request = files.read_json(stored.folder / "run.json")
    request["config"]["target"] = str(home / "uploads" / "0a1b2c" / PRIVATE)
    files.write_json(home / "runs" / "999999-private" / "run.json", request)
    (home / "uploads" / "0a1b2c" / PRIVATE).mkdir(parents=True)
    (home / "lessons").mkdir()
    (home / "lessons" / "mine.toml").write_text(LESSON, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch, shared(home) as (teacher, students):
        patch.setenv("RDA_HOME", str(home))
        yield SimpleNamespace(teacher=teacher, students=students, url=teacher.partition("/?")[0], home=home)


def enter(tab, link, place):
    """Follow a secret link straight to one view."""
    address, _, key = link.partition("/?")
    tab.goto(f"{address}/{place}{'&' if '?' in place else '?'}{key}")
    return tab


def drag(page, canvas, *points):
    box = canvas.bounding_box()
    first, *others = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]
    page.mouse.move(*first)
    page.mouse.down()
    for point in others:
        page.mouse.move(*point, steps=3)
    page.mouse.up()


@pytest.mark.slow
def test_a_sweep_shows_its_cost_stops_resumes_fills_in_and_opens_a_run(room, page, tmp_path):
    enter(page, room.teacher, "what_if?view=new&preset=toy&epochs=10&x=blocks&xs=1,3&y=poison_ratio&ys=0,10%25")
    expect(page.get_by_role("heading", name=re.compile(r"4 runs, about \d"))).to_be_visible()
    assert not sweeps.all_sweeps()
    page.get_by_role("button", name="Start the sweep").click()
    expect(page).to_have_url(re.compile("sweep="))
    [sweep] = sweeps.all_sweeps()
    expect(page.get_by_text("The fewest blocks for at most 10%")).to_be_visible()
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)
    assert sweep.status == "done"

    last = next(cell for cell in sweep.cells if cell.values == {"blocks": 3, "poison_ratio": 0.1})
    shutil.rmtree(last.run.folder)
    page.reload()
    expect(page.get_by_text("Stopped after 3 of 4 runs")).to_be_visible()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".st-key-map .textpoint", has_text="%")).to_have_count(4)
    success = f"{last.run.metrics['attack_success']:.1%}"
    expect(page.locator(".st-key-map .textpoint").last).to_have_text(success)

    expect(page.locator(".rda-sliders input")).to_have_count(2)
    for slider in page.locator(".rda-sliders input").all():
        slider.press("End")
    expect(page.locator(".rda-sliders section", has_text="Attack success").locator("b").last).to_have_text(success)
    expect(page).to_have_url(re.compile("at=3"))

    with page.expect_download() as saving:
        page.get_by_role("button", name="Report").click()
    saving.value.save_as(tmp_path / "report.html")

    page.locator(".st-key-map .barlayer .point").last.click(force=True)
    expect(page).to_have_url(re.compile(f"run={last.run_id}"))
    expect(page.locator(".rda-verdict")).to_be_visible()

    asked = []
    page.goto("about:blank")
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".chart .textpoint", has_text=success).first).to_be_visible()
    expect(page.locator(".rda-sliders input")).to_have_count(2)
    assert not [url for url in asked if url.startswith("http")]


@pytest.mark.slow
def test_the_inspector_follows_its_controls_and_its_link_restores_them(room, visitor, stored, tmp_path):
    page = enter(visitor(), room.teacher, f"inspector?run={stored.run_id}")
    cells, canvas = page.locator(".rda-answers section"), page.locator(".rda-editor canvas")
    clean, triggered, adversarial = (cells.nth(row * 2) for row in range(3))  # The undefended model's.
    expect(clean).to_contain_text("right")
    expect(triggered.locator("b")).to_have_text("9")
    expect(cells.nth(1).locator(".votes span")).to_have_count(3)

    drag(page, canvas, (0.9, 0.1), (0.01, 0.99))
    expect(page).to_have_url(re.compile("at=0%2C23"))
    expect(triggered).to_contain_text("right")
    page.get_by_role("slider").press("Home")
    expect(adversarial).to_contain_text("right")

    page.get_by_role("radio", name="Draw").click()
    expect(page.get_by_text("Draw a digit or upload")).to_be_visible()
    drag(page, canvas, (0.3, 0.2), (0.7, 0.2), (0.45, 0.8))
    expect(cells).to_have_count(6)
    before = triggered.locator("img").first.get_attribute("src")
    page.get_by_role("button", name="Paint").click()
    drag(page, canvas, (0.8, 0.9), (0.95, 0.9))
    expect(triggered.locator("img").first).not_to_have_attribute("src", before)
    expect(page).to_have_url(re.compile("paint="))

    assert urlsplit(room.teacher).query.removeprefix("key=") not in page.url + page.content()
    student = visitor()
    student.goto(page.url)
    student.get_by_label("Key").fill(room.students.partition("key=")[2])
    student.get_by_role("button", name="Enter").click()
    expect(student.locator(".rda-answers section")).to_have_count(6)
    assert student.locator(".rda-answers").inner_html() == page.locator(".rda-answers").inner_html()

    student.get_by_role("radio", name="Upload").click()
    student.screenshot(path=tmp_path / "upload.png", clip={"x": 0, "y": 0, "width": 60, "height": 60})
    student.locator("input[type=file]").set_input_files(tmp_path / "upload.png")
    expect(student.get_by_role("switch", name="Swap light and dark")).to_be_checked()


def test_a_lesson_is_trained_by_its_button_and_hides_its_result_until_a_prediction(room, page):
    enter(page, room.teacher, "lessons?lesson=mine")
    page.get_by_role("button", name="Train 1 run").click()
    expect(page.get_by_text("There are 3 blocks")).to_be_visible()
    expect(page.get_by_role("button", name="Predict first")).to_be_disabled()
    expect(page.get_by_text("in a hundred")).to_have_count(0)
    page.get_by_text("No", exact=True).click()
    page.get_by_role("button", name="Reveal the result").click()
    [run] = [run for run in all_runs() if run.request.name.startswith("A lesson of my own")]
    expect(page.get_by_text(f"{run.metrics['clean_accuracy'] * 100:.3g} in a hundred")).to_be_visible()
    expect(page.locator(".contourlayer path").first).to_be_attached()
    expect(page.locator(".nsewdrag")).to_have_count(2)
    for plane in page.locator(".nsewdrag").all():
        expect(plane).to_have_attribute("width", re.compile(r"^[2-9]\d\d"))  # Not squeezed by its legend.


def test_nothing_is_shown_without_a_link(room):
    for path in (*PAGES, "_stcore/health", "_stcore/metrics", "media/a.png", "static/js/index.js", "?key=wrong"):
        assert fetch(f"{room.url}/{path}").status == 403
    with pytest.raises(InvalidStatus):
        Viewer(room.url, cookie="")
    followed = fetch(room.teacher.replace("/?", "/votes?run=7&"))
    assert (followed.status, followed.headers["Location"]) == (303, "/votes?run=7")
    assert "HttpOnly" in followed.headers["Set-Cookie"]
    large = {"Content-Length": str(50 * 2**20)}
    assert fetch(f"{room.url}/_stcore/upload_file/a/b", cookie_from(room.students), "PUT", **large).status == 413


def test_no_page_tells_a_student_of_the_teachers_data_or_files(room, stored):
    teacher, student = Viewer(room.teacher), Viewer(room.students)
    assert PRIVATE.encode() in teacher.open("runs")
    views = [(page, {"map": "PCA"} | query) for page in PAGES for query in ({}, {"run": "999999-private"})]
    views += [("what_if", {"view": "compare", "runs": f"999999-private,{stored.run_id}"}), ("runs", {"tab": "Disk"})]
    views += [("what_if", {"view": "new", "base": "999999-private"})]
    for page, query in views:
        sent = student.open(page, **query)
        assert not any(secret.encode() in sent for secret in (PRIVATE, room.home.name, room.teacher[-20:])), page
        assert b"Start the sweep" not in sent
    assert not student.errors
    for viewer in (teacher, student):
        viewer.leave()


def test_a_student_launches_a_small_run_but_cannot_name_a_path_or_delete(room, page):
    enter(page, room.students, f"?target={room.home}")
    expect(page.get_by_text("students can choose from")).to_be_visible()
    expect(page.locator(".st-key-train button")).to_be_disabled()
    page.goto(f"{room.url}/?preset=toy&epochs=2&blocks=2")
    page.locator(".st-key-train button:enabled").click()
    expect(page.locator(".rda-verdict")).to_be_visible()
    assert StoredRun(re.search(r"run=([\w-]+)", page.url)[1]).request.owner
    link_to(page, "Runs").click()
    expect(page.get_by_role("button", name="Open", exact=False).first).to_be_visible()
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
