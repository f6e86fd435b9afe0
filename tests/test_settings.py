"""Properties of the settings: every way of writing them down gives them back, and nonsense gets one line."""

import ast
import shlex
from unittest.mock import patch

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rda_core import Experiment, LabError
from rda_core.cli import main
from rda_core.commands import run as run_command
from rda_core.commands import sweep as sweep_command
from rda_core.config import presets
from rda_core.planning import reproduce

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=25)
HOSTILE = ["$(touch x); `y`", 'it\'s "so"', "--json", "-1", "none", "a,b", "C:\\new\\table ε", "007", "[1]", "@file"]
texts = st.sampled_from(HOSTILE) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)


def values(name):
    field = Experiment.fields()[name]
    if choices := Experiment.choices(name):
        return st.sampled_from(choices)
    if name in ("source", "target", "attack_label"):
        return texts
    if isinstance(field.default, bool):
        return st.booleans()
    if field.annotation is str:
        return st.just(field.default)
    if field.annotation in (int, int | None):
        return st.integers(16, 100)
    return st.floats(1e-9, 1) | st.just(field.default)


@st.composite
def experiments(draw):
    names = draw(st.lists(st.sampled_from(list(Experiment.fields())), max_size=12, unique=True))
    changes = {name: draw(values(name)) for name in ["source", *names]}
    try:
        return Experiment.preset(draw(st.sampled_from(list(presets()))), **changes)
    except LabError:
        assume(False)


class Parsed(Exception):
    pass


def stop(*arguments):
    raise Parsed(*arguments)


@seeded
@given(experiments())
def test_the_toml_file_gives_the_settings_back_over_any_preset(tmp_path_factory, experiment):
    path = tmp_path_factory.getbasetemp() / "settings.toml"
    path.write_text(reproduce.toml(experiment), encoding="utf-8")
    assert Experiment.from_file(path) == Experiment.from_file(path, "mom-digits") == experiment


@seeded
@given(experiments())
def test_the_command_line_gives_the_settings_back(experiment):
    with patch.object(run_command, "load_pair", stop), pytest.raises(Parsed) as parsed:
        main(shlex.split(reproduce.command(experiment, powershell=False))[1:])
    assert parsed.value.args[0] == experiment


def test_a_sweeps_command_line_gives_its_grid_back():
    with patch.object(sweep_command.sweeps, "plan", stop), pytest.raises(Parsed) as parsed:
        main(shlex.split(reproduce.command(Experiment.preset(), {"source": HOSTILE}, powershell=False))[1:])
    assert parsed.value.args == (Experiment.preset(), {"source": HOSTILE})


def test_powershell_gets_its_own_quotes():
    line = reproduce.command(Experiment.preset(source="it's $x’", target="C:\\data"), {"seed": [0, 1]}, powershell=True)
    assert line == "rda sweep --preset demo --source 'it''s $x’’' --target C:\\data --vary 'seed=0,1'"


@seeded
@given(experiments())
def test_the_python_snippet_gives_the_settings_back(experiment):
    module, names = ast.parse(reproduce.python(experiment)), {}
    del module.body[2:]  # The lines that train and print.
    exec(compile(module, "snippet", "exec"), names)
    assert names["experiment"] == experiment


@settings(seeded, max_examples=300)
@given(
    st.sampled_from(list(Experiment.fields())),
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.integers(), max_size=2),
)
def test_any_value_is_either_kept_or_refused_in_one_line_that_names_the_setting(name, value):
    try:
        experiment = Experiment(**{name: value})
    except LabError as error:
        assert name in str(error)
        assert len(str(error).splitlines()) == 1
    else:
        assert Experiment.model_validate_json(experiment.model_dump_json()) == experiment


def test_a_file_overrides_the_preset_and_flags_override_both(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b"\xef\xbb\xbfblocks = 7\r\npoison-ratio = 0.2\r\n")
    with patch.object(run_command, "load_pair", stop), pytest.raises(Parsed) as parsed:
        main(["run", str(path), "--preset", "mom-digits", "--blocks", "8"])
    assert parsed.value.args[0] == Experiment.preset("mom-digits", blocks=8, poison_ratio=0.2)
