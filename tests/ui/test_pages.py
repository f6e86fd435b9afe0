"""The pages, run without a browser."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from page_visits import ENTRY, VIEWS, VOTE_TABS, _no_other_processes, visit, words  # noqa: F401

from rda_core import Experiment, run
from rda_core.plots import audit
from rda_core.store.run import StoredRun, all_runs, create, new_id
from rda_core.ui.experiment.draft import Draft

PAGES = Path(__file__).parents[2] / "pages"


def copy_of(stored, home):
    return StoredRun(shutil.copytree(stored.folder, home / "runs" / new_id()).name)


@pytest.mark.parametrize("page", ["curves", "features", "votes", "runs"])
def test_without_a_run_a_page_says_what_to_do(home, page):
    assert "Train one" in visit(page).get("page_link")[0].proto.label


def test_a_first_visit_is_one_click_from_a_queued_demo(home):
    app = visit("experiment")
    assert "about 62 source images per class" in words(app)
    app.button(key="train").click().run()
    [queued] = all_runs()
    assert queued.config == Experiment.preset("demo")
    assert queued.run_id in app.query_params["run"]
    next(button for button in app.button if button.label == "Cancel").click().run()
    assert "cancelled" in words(app)
    next(button for button in app.button if button.label == "Resume").click().run()
    assert queued.status == "queued"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"blocks": "9000"}, "blocks: 9,000 is more than"),
        ({"attack_label": "cat"}, "attack_label: 'cat'"),
    ],
)
def test_a_bad_setting_is_named_and_cannot_be_launched(query, message):
    app = visit("experiment", **query)
    assert message in words(app)
    assert app.button(key="train").disabled


def test_a_path_in_a_link_is_read_only_once_approved():
    app = visit("experiment", source="nowhere")
    assert not app.error
    assert "'nowhere' is neither" in words(app.button(key="read").click().run())
    assert app.button(key="train").disabled


def test_a_bad_link_is_named():
    assert "poison_ratio: should be less than or equal to 1" in words(visit("experiment", poison_ratio="3"))


def test_the_form_warns_of_small_blocks_and_asks_before_a_long_run():
    app = visit("experiment", blocks="100", budget="100", epochs="100")
    assert "too few" in words(app)
    assert app.button(key="train").disabled
    assert not app.checkbox[0].check().run().button(key="train").disabled


def test_choosing_a_domain_does_not_download_it(home):
    app = visit("experiment", target="usps")
    assert "USPS is not here yet" in words(app)
    assert not list(home.rglob("*usps*"))


def test_every_setting_that_applies_has_a_control():
    app = visit("experiment", robust_training="curda", attack="label-noise")
    app.session_state["all-settings"] = True
    widgets = (*app.run().selectbox, *app.number_input, *app.toggle, *app.text_input)
    shown = {widget.key.partition("-")[2] for widget in widgets}
    hidden = set(Draft(changes={"robust_training": "curda", "attack": "label-noise", "relabel": False}).hidden())
    assert shown & set(Experiment.fields()) == set(Experiment.fields()) - hidden
    assert {"trigger_size", "refine_epochs"} <= hidden
    assert {"margin", "label_noise", "evasion"} <= shown


def test_a_draft_drops_what_a_choice_contradicts_and_survives_a_link():
    draft = Draft("demo", {"target_poison_ratio": 0.1, "attack_label": 3})
    draft.set("attack", "label-noise")
    draft.set("robust_training", "curda")
    draft.set("epsilon", 0.2)
    assert draft.experiment() == Experiment.preset(attack="label-noise", robust_training="curda", epsilon=0.2)
    assert Draft.from_address(draft.address()) == draft


def test_the_headline_has_the_vote_beside_the_first_and_the_last_stage(stored):
    [headline] = [
        html.proto.body
        for html in visit("experiment", run=stored.run_id).get("html")
        if "</section>" in html.proto.body
    ]
    for metrics in stored.stages.values():
        assert f"{metrics['attack_success']:.1%}" in headline
    assert "16 images" in headline


def test_a_stored_run_is_drawn_without_torch_or_umap(stored):
    script = f"""
import sys
from streamlit.testing.v1 import AppTest
from rda_core.ui.features import mapping
mapping.request = lambda *_: ""
for page, query in {VIEWS}:
    app = AppTest.from_string({ENTRY!r}.format(page=page), default_timeout=120)
    app.query_params.update(query, run={stored.run_id!r})
    assert not app.run().exception and not app.error, page
    assert app.get("plotly_chart") or app.dataframe or query["tab"] in ("certificate", "audit"), page
assert not {{"torch", "umap"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("file", ["run.json", "scores.json", "stage-vote.npz"])
def test_a_damaged_run_gives_a_message_and_leaves_the_others(stored, home, file):
    whole, broken = copy_of(stored, home), copy_of(stored, home)
    (broken.folder / file).write_bytes(b"{")
    assert f"damaged: {file}" in words(visit("votes", run=broken.run_id))
    for page in ("experiment", "curves"):
        visit(page, run=broken.run_id)
    statuses = visit("runs", run=broken.run_id).dataframe[0].value.set_index("Run")["Status"]
    assert statuses[whole.run_id] == "done"


def test_deleting_asks_first(home):
    doomed, kept = create(Experiment()), create(Experiment(seed=1))
    app = visit("runs", run=doomed.run_id)
    next(button for button in app.button if button.label == "Delete").click().run()
    assert doomed.folder.exists()
    assert doomed.run_id in app.text[0].value
    assert kept.run_id not in app.text[0].value


def test_an_unlabelled_target_has_no_accuracy_and_its_pages_need_no_data(stored, tiny, home, tmp_path):
    test, names = stored.arrays("test"), np.array(["<i>a</i>", "![b](b)", "=c"])
    np.savez(tmp_path / "source.npz", x=test["images"][:300], y=names[test["labels"][:300] % 3])
    np.savez(tmp_path / "target.npz", x=test["images"][300:])
    sides = {side: tmp_path / f"{side}.npz" for side in ("source", "target")}
    result = run(tiny(**sides, attack="none", audit=True, relabel_steps=10))
    for path in sides.values():
        path.unlink()
    shutil.rmtree(home / "data")

    shown = {(page, *query.values()): words(visit(page, run=result.run_id, **query)) for page, query in VIEWS}
    assert "No labels, so no accuracy" in shown["experiment",]
    assert "Agreement of blocks" in shown["experiment",]
    assert "The most suspicious source images" in shown["votes", "audit"]
    ranking = audit.ranking(result, audit.read(result))
    assert sorted(row[1] for row in ranking.rows) == list(range(300))
    assert "poisoned" not in ranking.columns
    assert b"'=c" in ranking.to_csv()
    for text in shown.values():
        assert "Clean accuracy" not in text
        assert "<i>a</i>" not in text
        assert "damaged" not in text
        assert "neither a built-in" not in text
