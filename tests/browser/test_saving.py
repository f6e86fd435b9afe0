from xml.etree import ElementTree

from rda_core import Experiment
from rda_core.store import files, sweeps
from rda_core.store.records import Outcome


def test_a_chart_is_saved_one_column_wide_with_its_title_and_on_white(serve, visitor, home):
    sweep = sweeps.record(Experiment.preset("toy"), {"blocks": [1, 3]})
    for cell in sweep.cells:
        score = {"metrics": {"attack_success": 0.5}, "model": "mlp", "members": 1, "attack_images": 0}
        files.write_json((run := sweep.prepare(cell)).folder / "scores.json", {"vote": score})
        run.end(Outcome(status="done", seconds=1))
    page = visitor(color_scheme="dark")
    page.goto(f"{serve(home)}/what_if?sweep={sweep.sweep_id}")
    with page.expect_download() as saved:
        page.locator('.st-key-map .modebar-btn[data-title^="Download"]').dispatch_event("click")
    image = ElementTree.parse(saved.value.path()).getroot()
    assert float(image.get("width")) == 3.25 * 96
    assert "Attack success: " in "".join(image.itertext())
    assert "rgb(255, 255, 255)" in image[0].get("style")
