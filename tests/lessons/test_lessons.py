"""Lesson files: their formulas, their mistakes, and conclusions that follow the numbers."""

import random
import re

import pytest
from page_visits import visit, words

from rda_core import Experiment
from rda_core.cli import main
from rda_core.errors import LabError
from rda_core.execution import runner
from rda_core.lessons import facts, formulas, library
from rda_core.lessons.median_of_means import Sample
from rda_core.plots import plane, teaching
from rda_core.store import files
from rda_core.store.run import all_runs
from rda_core.ui.shared import sliders

LESSON = """
title = "Mine"
[settings]
preset = "toy"
epochs = 2
blocks = 2
[runs.first]
[[steps]]
title = "One"
text = "It has {{first.source_count}} points."
question = "Well?"
after = [{ show = "bars", models = ["first.undefended", "first"] }]
[[steps.answers]]
choice = "Good"
when = "first.clean_accuracy > 0.5"
conclusion = "{{first.vote.clean_accuracy}}"
[[steps.answers]]
choice = "Bad"
conclusion = "No."
"""
NUMBERS = {"a.x": 0.75, "a.vote.x": 0.5, "a.count": 1200}.__getitem__


def write(home, text=LESSON, name="mine", encoding="utf-8"):
    (home / "lessons").mkdir(parents=True, exist_ok=True)
    (home / "lessons" / f"{name}.toml").write_bytes(text.encode(encoding))


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("a.x - a.vote.x * 2", -0.25),
        ("abs(-a.x) / max(1, 3)", 0.25),
        ("0.4 < a.vote.x <= a.x", True),
        ("0.6 < a.vote.x <= a.x", False),
        ("a.x < 0 or\n not a.count == 3 and a.x > 0.7", True),
        ("a.x / 0 > 1", False),
    ],
)
def test_formulas(formula, value):
    assert formulas.evaluate(formula, NUMBERS) == value


@pytest.mark.parametrize(
    "formula",
    [
        "print(1)",
        "__import__('os')",
        "9 ** 9 ** 9",
        "'a' * 9",
        "[1][0]",
        "(1).real",
        "lambda: 1",
        "a.x()",
        "",
        "-" * 999,
    ],
)
def test_anything_but_arithmetic_is_refused(formula):
    with pytest.raises(LabError, match="cannot read the formula"):
        formulas.evaluate(formula, NUMBERS)


def test_numbers_are_put_in_words():
    template = "{{a.x}} of {{ a.count }}, {{a.x - a.vote.x:points}}, {{a.x:number}}, {{a.x / 7}}, {braces}"
    assert formulas.fill(template, NUMBERS) == "75% of 1,200, 25.0 points, 0.75, 10.7%, {braces}"


def test_an_amount_is_not_written_as_a_percentage():
    numbers = {"a.epochs": 15.0, "a.epsilon": 0.1, "a.poison_ratio": 0.1}.__getitem__
    assert formulas.fill("{{a.epochs}}, {{2 * a.epsilon}}, {{a.poison_ratio}}", numbers) == "15, 0.2, 10%"


def test_the_median_of_means_holds_until_half_the_blocks_are_spoilt():
    assert Sample(outliers=4, outlier=1010).mean == pytest.approx(30, abs=0.3)
    for outliers in range(40):
        sample = Sample(outliers, outlier=1000, blocks=15, seed=outliers)
        assert (abs(sample.median - sample.truth) < 1) == (sample.spoilt <= 7)


def test_built_in_conclusions_say_what_the_numbers_do_whichever_way_they_fall(home):
    lessons, problems = library.lessons()
    assert (len(lessons), problems) == (7, [])
    chance = random.Random(0)
    for step in (step for lesson in lessons.values() for step in lesson.steps):
        reached = set()
        for _ in range(300):
            drawn = {}

            def lookup(name, drawn=drawn):
                return drawn.setdefault(name, chance.randrange(21) / 20)

            reached.add(happened := step.outcome(lookup))
            conclusion = formulas.fill(step.answers[happened].conclusion, lookup)
            for verb, was, now in re.findall(r"(rises|falls) from ([\d.]+)% to ([\d.]+)%", conclusion):
                assert (float(now) > float(was)) if verb == "rises" else (float(now) < float(was)), conclusion
        assert reached == set(range(len(step.answers))), step.title


def test_built_in_lessons_train_offline_and_survive_a_change_of_presets(home):
    for lesson in library.lessons()[0].values():
        assert all("preset" not in settings for settings in (lesson.settings, *lesson.runs.values()))
        domains = {name for each in lesson.experiments.values() for name in (each.source, each.target)}
        assert domains <= {"mnist-5k", "uci-digits", "toy-source", "toy-target"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("first.clean_accuracy >", "frist.clean_accuracy >", "step 1: frist names no run"),
        ("first.vote.clean_accuracy", "first.relabel.clean_accuracy", "has no stage 'relabel'"),
        ("first.source_count", "first.__class__", "is not a known number"),
        ("epochs = 2", "epocs = 2", "did you mean epochs"),
        ('choice = "Bad"', 'choice = "Bad"\nwhen = "1 > 2"', "exactly one answer must have no `when`"),
        ('"bars"', '"pie"', "steps 1 after 1 show"),
        ('title = "Mine"', "title = Mine", "line 2"),
        (
            "first.clean_accuracy >",
            "first.robust_accuracy >",
            "robust_accuracy will have no number: attack_images is 0",
        ),
        ("first.clean_accuracy >", "first.certified_accuracy >", "no number: its blocks are random"),
        ("first.source_count", "first.attack", "that setting is text"),
        ('"bars"', '"epsilon"', "epsilon cannot be shown of first.undefended: attack_images is 0"),
        ('"bars"', '"certificate"', "only a stage that votes has a certificate"),
        ('"bars"', '"bars", metrics = ["pgd_accuracy"]', "bars cannot show pgd_accuracy"),
        ('"bars"', '"images", kinds = ["adversarial target"]', "images cannot show adversarial target"),
        ("source_count}}", "source_count}", "a brace is missing in '{{first.source_count} points.'"),
        ("{{first.source_count", "{first.source_count", "a brace is missing"),
    ],
)
def test_a_mistake_is_named_before_training_and_spoils_no_other_lesson(home, old, new, message):
    write(home, LESSON.replace(old, new))
    lessons, [problem] = library.lessons()
    assert len(lessons) == 7
    assert problem.startswith("mine.toml: ")
    assert message in problem


def test_copies_replace_the_built_in_lessons_and_are_never_overwritten(home):
    write(home, LESSON.replace("\n", "\r\n"), "2-backdoor", "utf-8-sig")  # As Notepad saves it.
    assert main(["lessons", "copy"]) == 0
    lessons, _ = library.lessons()
    assert len(lessons) == len(list(library.own_folder().iterdir())) == 7
    assert lessons["2-backdoor"].title == "Mine"


def test_prepare_trains_once_and_an_upgrade_costs_nothing(home, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(library, "BUILT_IN", tmp_path / "none")
    write(home)
    write(home, name="twin")
    assert main(["lessons"]) == 0
    assert "Not ready" in capsys.readouterr().out
    assert main(["lessons", "prepare"]) == 0
    [run] = all_runs()
    assert run.config == Experiment.preset("toy", epochs=2, blocks=2)

    older = files.read_json(run.folder / "run.json") | {"versions": {"rda-lab": "0.0.1"}}
    del older["config"]["warmup"]
    files.write_json(run.folder / "run.json", older)
    library._find.cache_clear()
    assert main(["lessons", "prepare"]) == 0
    assert "The class is ready" in capsys.readouterr().out
    assert len(all_runs()) == 1
    assert facts.number("first.undefended.clean_accuracy", {"first": run}) == run.stages["undefended"]["clean_accuracy"]
    drawn = plane.votes(run, "vote", run.arrays("test")["images"])
    assert drawn.tolist() == run.arrays("stage-vote")["votes"].tolist()  # The boundaries are the engine's own.
    with pytest.raises(LabError, match="no such number"):
        facts.number("first.robust_accuracy", {"first": run})


def test_lessons_sort_by_their_numbers(home):
    write(home, name="10-mine")
    assert list(library.lessons()[0])[-1] == "10-mine"


def test_a_broken_lesson_is_named_holds_up_no_other_and_leaves_the_class_unready(home, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(library, "BUILT_IN", tmp_path / "none")
    write(home, LESSON.replace("epochs = 2", 'source = "no-such-folder"'), "a-lost")
    write(home)
    assert main(["lessons", "prepare"]) != 0
    assert "a-lost.toml: 'no-such-folder' is neither" in " ".join(capsys.readouterr().err.split())
    [run] = all_runs()
    assert run.status == "done" and "a-lost.toml" in words(visit("lessons")).replace("\\", "")

    write(home, "title = ", "a-lost")
    assert not visit("lessons").success
    (home / "lessons" / "a-lost.toml").unlink()
    assert "is ready" in visit("lessons").success[0].value
    (run.folder / "points.npz").write_bytes(b"")
    assert not visit("lessons").success and main(["lessons"]) == 0
    assert "Not ready" in capsys.readouterr().out


def test_what_was_not_measured_is_not_drawn_as_zero(stored):
    models = [teaching.Model(stored, stage, stage) for stage in ("undefended", "vote")]
    [bars] = teaching.bars(models, ["robust_accuracy"]).data
    assert bars.text == (f"{stored.stages['undefended']['robust_accuracy']:.0%}", "not<br>measured")


def test_a_slider_runs_in_numeric_order_and_starts_at_its_last_model(home, monkeypatch):
    lesson = LESSON.replace("[runs.first]", "[runs.first]\nblocks = 3\n[runs.second]")
    write(home, re.sub(r'"bars".*"]', '"sliders", setting = "blocks", models = ["first", "second"]', lesson))
    for experiment in library.lessons()[0]["mine"].experiments.values():
        runner.train(experiment)
    drawn = []
    monkeypatch.setattr(sliders, "show", lambda grid, key, usual: drawn.append((grid.axes, usual)))
    visit("lessons", lesson="mine", revealed="1")
    assert drawn == [({"blocks": [2, 3]}, 0)]
