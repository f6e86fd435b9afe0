"""An experiment as a TOML file, a command line and a Python snippet, each of which gives the same settings back."""

import json
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import tomli_w

from rda_core.config import VARIANT, Experiment, presets
from rda_core.store.run import StoredRun
from rda_core.store.sweeps import Sweep, Vary

_POWERSHELL_QUOTES = "'‘’‚‛"


def differences(experiment: Experiment) -> tuple[str, dict[str, Any]]:
    """The nearest preset, and the settings that differ from it."""
    settings = experiment.values()
    changes = {
        name: {key: settings[key] for key, value in Experiment.preset(name).values().items() if settings[key] != value}
        for name in presets()
    }
    nearest = min(changes, key=lambda name: len(changes[name]))
    return nearest, changes[nearest]


def toml(experiment: Experiment) -> str:
    """Every setting, so that the file keeps its meaning when a preset changes."""
    settings = experiment.values()
    return "\n".join(
        f"# {group}\n" + tomli_w.dumps(_spelt({name: settings[name] for name in names}))
        for group, names in Experiment.groups().items()
    )


def command(
    experiment: Experiment,
    vary: Vary | None = None,
    *,
    powershell: bool = sys.platform == "win32",
) -> str:
    """The `rda run` line, or with `vary` the `rda sweep` line, for a POSIX shell or for PowerShell."""
    preset, changes = differences(experiment)
    words = ["rda", "sweep" if vary else "run", "--preset", preset]
    for name, value in changes.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif _text(value).startswith("-"):
            words.append(f"--{flag}={value}")
        else:
            words += [f"--{flag}", _text(value)]
    for name, values in (vary or {}).items():
        if isinstance(values, Mapping):
            words += [word for variant in values.items() for word in ("--variant", _inline(*variant))]
        else:
            words += ["--vary", f"{name}={','.join(_listed(value) for value in values)}"]
    return " ".join(map(_powershell_quote if powershell else shlex.quote, words))


def python(experiment: Experiment, vary: Vary | None = None) -> str:
    preset, changes = differences(experiment)
    arguments = [repr(preset), *(f"{name}={value!r}" for name, value in changes.items())]
    call = ", ".join(arguments) if len(arguments) <= 2 else "\n" + "".join(f"    {each},\n" for each in arguments)
    if vary:
        lists = {name: values for name, values in vary.items() if name != VARIANT}
        variants = f", variants={vary[VARIANT]!r}" if VARIANT in vary else ""
        return (
            "from rda_core import Experiment, sweep\n\n"
            f"experiment = Experiment.preset({call})\n"
            f"result = sweep(experiment, {lists!r}{variants})\n"
            "print(result.to_frame())\n"
        )
    return (
        "from rda_core import Experiment, run\n\n"
        f"experiment = Experiment.preset({call})\n"
        "result = run(experiment)\n"
        "print(result.metrics)\n"
    )


def of_run(run: StoredRun, *, powershell: bool = sys.platform == "win32") -> dict[str, str]:
    """A run as "toml", "command" and "python": its settings as they were used, under its versions and its plugins."""
    settings = run.settings
    forms = toml(settings), command(settings, powershell=powershell), python(settings)
    return _headed(f"Run {run.run_id}", [run], *forms, powershell=powershell)


def of_sweep(sweep: Sweep, *, powershell: bool = sys.platform == "win32") -> dict[str, str]:
    """The same for a sweep. An automatic setting stays so only where its runs chose differently; the TOML says how."""
    runs, vary = sweep.finished(), sweep.request.varied
    used, settings = [(run.request.config, run.settings.values()) for run in runs], sweep.base.model_dump()
    for name in [name for name, value in settings.items() if value is None and name not in vary]:
        chosen = {resolved[name] for asked, resolved in used if asked.get(name) is None}
        settings[name] = chosen.pop() if len(chosen) == 1 else None
    base = Experiment.stored(settings, ())
    tables = {"vary": {name: vary[name] for name in vary if name != VARIANT}, "variants": sweep.request.variants}
    fixed = [line for line in toml(base).splitlines(keepends=True) if line.partition(" = ")[0] not in vary]
    as_toml = "".join(fixed) + "\n" + tomli_w.dumps(_spelt({name: table for name, table in tables.items() if table}))
    for run_id, own in differing(sweep).items():
        as_toml += f"\n# Run {run_id} used {json.dumps(_spelt(own))}" * bool(own)
    forms = as_toml, command(base, vary, powershell=powershell), python(base, vary)
    return _headed(f"Sweep {sweep.sweep_id}", runs, *forms, powershell=powershell)


def differing(sweep: Sweep) -> dict[str, dict[str, Any]]:
    """For each finished run, the settings as used that differ between runs, apart from the sweep's own axes."""
    used = {run.run_id: run.settings.values() for run in sweep.finished()}
    every = dict.fromkeys(name for settings in used.values() for name in settings if name not in sweep.vary)
    apart = [name for name in every if len({repr(settings.get(name)) for settings in used.values()}) > 1]
    return {run_id: {name: settings.get(name) for name in apart} for run_id, settings in used.items()}


def _headed(
    title: str, runs: Sequence[StoredRun], as_toml: str, as_command: str, as_python: str, *, powershell: bool
) -> dict[str, str]:
    """The three forms under the runs' versions, each with what loads the plugins. A stranger's may hold anything."""
    plugins = dict.fromkeys(name for run in runs for name in run.request.plugins if re.fullmatch(r"[\w.]+", name))
    versions = dict.fromkeys(f"{name} {number}" for run in runs for name, number in run.request.versions.items())
    remark = " ".join(f"{title}, with {', '.join(versions) or 'no finished run'}".split())
    if names := ",".join(plugins):
        as_toml = f"# Needs RDA_PLUGINS={names}\n{as_toml}"
        as_command = (
            f"$env:RDA_PLUGINS = '{names}'; {as_command}" if powershell else f"RDA_PLUGINS={names} {as_command}"
        )
        as_python = "".join(f"import {name}\n" for name in plugins) + as_python
    return {
        "toml": f"# {remark}\n{as_toml}",
        "command": f"{as_command}  # {remark}",
        "python": f"# {remark}\n{as_python}",
    }


def _spelt(value: Any) -> Any:
    """TOML has no None."""
    if isinstance(value, Mapping):
        return {name: _spelt(each) for name, each in value.items()}
    return list(map(_spelt, value)) if isinstance(value, list) else "auto" if value is None else value


def _inline(name: str, settings: Mapping[str, Any]) -> str:
    """A variant as the one line of TOML that `--variant` takes."""
    pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in _spelt(settings).items())
    return f"{json.dumps(name, ensure_ascii=False)} = {{{', '.join(pairs)}}}"


def _text(value: Any) -> str:
    return "auto" if value is None else str(value)


def _listed(value: Any) -> str:
    """`--vary` reads its values as one CSV row."""
    text = _text(value)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",]', text) else text


def _powershell_quote(word: str) -> str:
    if re.fullmatch(r"[\w+/][\w.+/:\\=-]*|--[a-z0-9-]+", word, re.ASCII):
        return word
    return "'" + re.sub(f"[{_POWERSHELL_QUOTES}]", r"\g<0>\g<0>", word) + "'"
