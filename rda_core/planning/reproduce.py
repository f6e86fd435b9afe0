"""An experiment as a TOML file, a command line and a Python snippet, each of which gives the same settings back."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import tomli_w

from rda_core.config import Experiment, presets
from rda_core.store.run import StoredRun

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
        f"# {group}\n" + tomli_w.dumps({name: "auto" if settings[name] is None else settings[name] for name in names})
        for group, names in Experiment.groups().items()
    )


def command(
    experiment: Experiment,
    vary: Mapping[str, Sequence[Any]] | None = None,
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
        words += ["--vary", f"{name}={','.join(_listed(value) for value in values)}"]
    return " ".join(map(_powershell_quote if powershell else shlex.quote, words))


def python(experiment: Experiment) -> str:
    preset, changes = differences(experiment)
    arguments = [repr(preset), *(f"{name}={value!r}" for name, value in changes.items())]
    call = ", ".join(arguments) if len(arguments) <= 2 else "\n" + "".join(f"    {each},\n" for each in arguments)
    return (
        "from rda_core import Experiment, run\n\n"
        f"experiment = Experiment.preset({call})\n"
        "result = run(experiment)\n"
        "print(result.metrics)\n"
    )


def of_run(run: StoredRun, *, powershell: bool = sys.platform == "win32") -> dict[str, str]:
    """A run as "toml", "command" and "python": its settings as they were used, under its versions and its plugins."""
    settings, request = run.settings, run.request
    plugins = [name for name in request.plugins if re.fullmatch(r"[\w.]+", name)]  # A stranger's run may hold anything.
    versions = " ".join(", ".join(f"{name} {number}" for name, number in request.versions.items()).split())
    return headed(
        f"Run {run.run_id}, with {versions}",
        plugins,
        toml(settings),
        command(settings, powershell=powershell),
        python(settings),
        powershell=powershell,
    )


def headed(
    remark: str, plugins: Sequence[str], as_toml: str, as_command: str, as_python: str, *, powershell: bool
) -> dict[str, str]:
    """The three forms under a remark, each with what loads the plugins."""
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
