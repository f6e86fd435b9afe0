"""The pages, run without a browser."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from page_visits import ENTRY, VIEWS, VOTE_TABS, _no_other_processes, press, visit, words  # noqa: F401

from rda_core import Experiment, run
from rda_core.analysis import audit
from rda_core.store import queue
from rda_core.store.run import StoredRun, all_runs, create, new_id
from rda_core.ui.experiment.draft import Draft
from rda_core.ui.features import selection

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


def test_a_link_may_be_spelt_as_flags_are_and_a_near_miss_is_named(home):
    app = visit("experiment", **{"block": "3", "poison-ratio": "0.1", "no-audit": "", "fbclid": "x"})
    assert "did you mean blocks?" in words(app) and "fbclid" in app.warning[0].value
    assert app.button(key="train").disabled
    press(app, "Leave out block").button(key="train").click().run()
    assert all_runs()[0].config == Experiment.preset(poison_ratio=0.1, audit=False)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("poison_ratio", "10", "poison_ratio: should be less than or equal to 1"),
        ("poison_ratio", "nan", "poison_ratio: should be a finite number"),
        ("seed", "2.5", "seed: should be a valid integer"),
        ("epochs", "many", "epochs: should be a valid number"),
        ("relabel", "perhaps", "relabel: should be a valid boolean"),
        ("robust_training", "hope", "robust_training: unknown name"),
        ("preset", "mine", "preset: unknown name"),
    ],
)
def test_one_bad_value_is_named_stops_train_and_loses_no_other(name, value, message):
    app = visit("experiment", attack="wanet", blocks="20", **{name: value})
    app.session_state["all-settings"] = True
    assert not app.run().exception and message in words(app) and app.button(key="train").disabled
    assert (app.selectbox(key="setting-attack").value, app.select_slider(key="main-blocks").value) == ("wanet", 20)
    assert dict(app.query_params).keys() >= {"attack", "blocks", name}


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has the device")
def test_a_device_that_is_not_there_is_named_in_the_form():
    app = visit("experiment", device="cuda")
    assert "no cuda device" in words(app) and app.button(key="train").disabled


def test_choosing_curda_and_going_back_restores_the_defense(home):
    app = visit("experiment")
    app.selectbox(key="setting-robust_training").set_value("curda").run()
    assert not app.toggle(key="setting-relabel").value
    app.selectbox(key="setting-robust_training").set_value("target-pgd").run().button(key="train").click().run()
    assert all_runs()[0].config == Experiment.preset()


def test_only_the_address_module_touches_the_browsers_address():
    sources = (path for folder in (PAGES, PAGES.parent / "rda_core") for path in folder.rglob("*.py"))
    touching = [path.name for path in sources if re.search(r"\bst\.query_params|query-params", path.read_text("utf-8"))]
    assert touching == ["address.py"]


def panel_titles(app):
    notes = json.loads(app.get("plotly_chart")[0].proto.spec)["layout"]["annotations"]
    return [note["text"][3:-4] for note in notes if note["text"].startswith("<b>")]


def test_features_opens_at_each_runs_last_stage_and_links_hold_stable_names(stored, tiny, home):
    whole, early = copy_of(stored, home), copy_of(stored, home)
    for stage in ("vote", "refine"):
        (early.folder / f"features-{stage}.npz").unlink()
    early.end(early.outcome)  # As if it never had them.
    app = visit("features", run=early.run_id, map="pca")
    assert panel_titles(app) == ["Undefended"] and "No map of Vote of 3 blocks" in words(app)
    app.selectbox[0].set_value(whole.run_id).run()
    assert panel_titles(app) == ["Undefended", "Refined (IM + PL)"] and "stage" not in app.query_params
    assert panel_titles(visit("features", run=whole.run_id, map="pca", stage="vote"))[1] == "Vote of 3 blocks"


def test_a_selection_that_is_hidden_fades_no_point(stored):
    triggered = selection.encode(np.flatnonzero(stored.arrays("points")["kind"] == 3).tolist())
    app = visit("features", run=stored.run_id, map="pca", points=triggered, kinds="source,target")
    assert not any("selectedpoints" in trace for trace in json.loads(app.get("plotly_chart")[0].proto.spec)["data"])


def test_a_link_to_the_inspector_names_its_run(stored):
    [link] = visit("votes", run=stored.run_id, image="7").get("page_link")
    assert link.proto.query_string == f"run={stored.run_id}&image=7"


def test_a_question_outlasts_a_change_of_preset(home):
    app = press(visit("what_if", view="new"), "Does CURDA's margin matter?")
    app.selectbox(key="preset-menu").set_value("toy").run()
    assert "--robust-training curda" in app.code[0].value and "toy" in app.code[0].value


def test_compare_says_which_run_it_leaves_out(stored, home):
    runs = [copy_of(stored, home), copy_of(stored, home), cancelled := create(Experiment())]
    queue.cancel(cancelled)
    app = visit("what_if", view="compare", runs=",".join(each.run_id for each in runs))
    assert f"Run {cancelled.run_id} is left out: it is cancelled" in words(app) and app.get("plotly_chart")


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


def test_the_headline_has_every_stage(stored):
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
    assert app.get("plotly_chart") or app.dataframe or page == "audit" or query["tab"] == "certificate", page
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
    assert "The suspects" in shown["audit",]
    ranking = audit.ranking(result, result.audit)
    assert sorted(row[1] for row in ranking.rows) == list(range(300))
    assert "poisoned" not in ranking.columns
    assert b"'=c" in ranking.to_csv()
    coloured = words(visit("features", run=result.run_id, map="pca", colour="class", points="__8"))
    assert "16 images selected" in coloured
    for text in (*shown.values(), coloured):
        assert "true class" not in text.lower()
        assert "Clean accuracy" not in text
        assert "<i>a</i>" not in text
        assert "damaged" not in text
        assert "neither a built-in" not in text
