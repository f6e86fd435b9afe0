"""A flag for each setting, made from `Experiment`. Values stay text until `Experiment` checks them."""

from collections.abc import Sequence
from dataclasses import asdict, field, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from cyclopts import Group, Parameter, Token

from rda_core.config import Experiment, presets


def _as_typed(_: type, tokens: Sequence[Token]) -> str:
    """Cyclopts itself would read the name "none" as None."""
    return tokens[0].value


def _flag(name: str, group: Group, default: Any) -> tuple[str, Any, Any]:
    setting = Experiment.fields()[name]
    kinds = (setting.annotation, *get_args(setting.annotation))
    choices = Experiment.choices(name)
    shown = {None: "auto", True: "on", False: "off"}[default] if default is None or bool in kinds else default
    text = (
        f"{setting.description} "
        + (f"One of {', '.join(choices)}. " if choices else "")
        + f"[default: {'none' if shown == '' else shown}]"
    )
    metavar = "NAME" if choices else "TEXT" if str in kinds else "NUMBER"
    shared = Parameter(help=text, group=group, show_default=False)
    if bool in kinds:
        return name, Annotated[bool | None, shared], field(default=None)
    return name, Annotated[str | None, shared, Parameter(metavar=metavar, converter=_as_typed)], field(default=None)


def _flags() -> type:
    demo = Experiment.preset()
    groups = {
        Group(title, sort_key=place): names for place, (title, names) in enumerate(Experiment.groups().items(), 2)
    }
    flags = [_flag(name, group, getattr(demo, name)) for group, names in groups.items() for name in names]
    made = make_dataclass("Flags", flags, kw_only=True)
    made.__module__ = __name__  # Cyclopts does not look inside a class that seems to be the standard library's.
    return made


OPTIONS = Group("Options", sort_key=1)
File = Annotated[Path | None, Parameter(group=OPTIONS, help="A TOML file of settings. It overrides the preset.")]
_PRESET_HELP = f"The settings to start from: {', '.join(presets())}. The defaults below are demo's."
Preset = Annotated[str | None, Parameter(group=OPTIONS, help=_PRESET_HELP, metavar="NAME")]
Switch = Annotated[bool, Parameter(group=OPTIONS, negative=(), show_default=False)]
Text = Annotated[str, Parameter(group=OPTIONS, show_default=False, metavar="TEXT")]

if TYPE_CHECKING:
    Flags = Any
else:
    Flags = Annotated[_flags() | None, Parameter(name="*")]


def given(flags: Flags) -> dict[str, Any]:
    """The settings that were typed as flags."""
    return {name: value for name, value in asdict(flags).items() if value is not None} if flags else {}


def experiment(file: Path | None, preset: str | None, flags: Flags) -> Experiment:
    """A file overrides the preset, and flags override both."""
    typed = given(flags)
    return Experiment.from_file(file, preset, **typed) if file else Experiment.preset(preset or "demo", **typed)
