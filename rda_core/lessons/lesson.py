"""A lesson file. Everything that can be checked without training is checked when it is read."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rda_core import catalog
from rda_core.config import Experiment, read_toml
from rda_core.errors import LabError
from rda_core.lessons import facts, formulas, lacks
from rda_core.store.records import POINT_KINDS


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Figure(_Part):
    show: Literal[
        "images", "answers", "bars", "sliders", "boundaries", "features", "votes", "epsilon", "certificate",
        "median-of-means", "inspector", "playground", "audit", "suspects", "detectors",
    ]  # fmt: skip
    models: list[str] = Field([], max_length=8)  # Each is RUN or RUN.STAGE.
    metrics: list[str] = Field(["clean_accuracy", "attack_success"], min_length=1)
    kinds: list[str] = Field(["source", "target"], min_length=1)
    setting: str = ""  # The one that a slider moves over.

    @model_validator(mode="after")
    def _fits(self) -> Self:
        for given, known in ((self.metrics, catalog.entries("metric")), (self.kinds, POINT_KINDS)):
            if unknown := [name for name in given if name not in known]:
                raise ValueError(f"unknown name {unknown[0]!r}; choose from {', '.join(known)}")
        if not self.models and self.show != "median-of-means":
            raise ValueError(f'{self.show} needs models, as in models = ["first"]')
        if self.show == "sliders" and self.setting not in Experiment.fields():
            raise ValueError('sliders need the setting that their runs differ in, as in setting = "blocks"')
        if self.show == "playground" and self.setting not in ("poison_ratio", "blocks", "epochs"):
            raise ValueError("a playground needs the setting of its slider: poison_ratio, blocks or epochs")
        return self

    def runs(self, experiments: Mapping[str, Experiment]) -> list[str]:
        """The runs that it draws. Raises LabError if their settings will not give what it needs."""
        found = [facts.model(name, experiments) for name in self.models]
        models = [(experiments[run], stage) for run, stage in found]
        for name, model in zip(self.models, models, strict=True):
            if why := lacks.figure(self.show, *model):
                raise LabError(f"{self.show} cannot be shown of {name}: {why}")
        for field, lack in (("metrics", lacks.metric), ("kinds", lacks.points)):
            for wanted in getattr(self, field) if field in self.model_fields_set and models else ():
                if all(reasons := [lack(wanted, *model) for model in models]):
                    raise LabError(f"{self.show} cannot show {wanted} of {', '.join(self.models)}: {reasons[0]}")
        if self.show == "sliders" and len({getattr(settings, self.setting) for settings, _ in models}) < len(models):
            raise LabError(f"sliders need a different {self.setting} in each of {', '.join(self.models)}")
        return [run for run, _ in found]


class Answer(_Part):
    choice: str
    when: str = ""
    conclusion: str


class Step(_Part):
    title: str
    text: str
    question: str
    answers: list[Answer] = Field(min_length=2)
    why: str = ""
    before: list[Figure] = []
    after: list[Figure] = []

    @model_validator(mode="after")
    def _always_has_an_outcome(self) -> Self:
        if sum(not answer.when for answer in self.answers) != 1:
            raise ValueError("exactly one answer must have no `when`: it is what happened if no other did")
        return self

    def work_out(self, lookup: formulas.Lookup) -> None:
        """Go through every formula of the step, whichever answer holds. Raises LabError for one that fails."""
        for answer in self.answers:
            formulas.evaluate(answer.when or "0", lookup)
        answers = (words for answer in self.answers for words in (answer.choice, answer.conclusion))
        for template in (self.text, self.question, self.why, *answers):
            formulas.fill(template, lookup)

    def outcome(self, lookup: formulas.Lookup) -> int:
        """The first answer whose condition holds, or else the one without a condition."""
        held = (at for at, answer in enumerate(self.answers) if answer.when and formulas.evaluate(answer.when, lookup))
        return next(held, [answer.when for answer in self.answers].index(""))


class Lesson(_Part):
    title: str
    summary: str = ""
    settings: dict[str, Any] = {}
    runs: dict[str, dict[str, Any]] = {}
    steps: list[Step] = Field(min_length=1)

    @cached_property
    def experiments(self) -> dict[str, Experiment]:
        """Each run's settings. Without a `preset` among them, a run starts from the plain defaults."""
        made = {}
        for name, own in self.runs.items():
            if not name.isidentifier() or name == facts.READINGS:
                raise LabError(f"runs.{name}: give the run another name, of letters, digits and underscores")
            settings = {key.replace("-", "_"): value for key, value in (self.settings | own).items() if key != "label"}
            try:
                base = Experiment.preset(settings.pop("preset")) if "preset" in settings else Experiment()
                made[name] = base.changed(**settings)
            except LabError as error:
                raise LabError(f"runs.{name}: {error}") from None
        return made

    def label(self, run: str) -> str:
        return str(self.runs[run].get("label", run))

    def needs(self, step: Step) -> list[str]:
        """The runs that a step names. Raises LabError for a formula or a name that could never work."""
        named: list[str | None] = []

        def note(name: str) -> float:
            named.append(facts.run_behind(name, self.experiments))
            return 1.0

        step.work_out(note)
        for figure in step.before + step.after:
            named += figure.runs(self.experiments)
        return [name for name in self.experiments if name in named]


def read(path: Path) -> Lesson:
    """Read and check a lesson file. Raises LabError, with the file's name and the step, for a mistake."""
    where = ""
    try:
        lesson = Lesson.model_validate(read_toml(path))
        _ = lesson.experiments
        for number, step in enumerate(lesson.steps, 1):
            where = f"step {number}: "
            lesson.needs(step)
    except ValidationError as error:
        problem = error.errors()[0]
        place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
        raise LabError(f"{path.name}: {place}: {problem['msg'].removeprefix('Value error, ')}") from None
    except (OSError, ValueError) as error:
        raise LabError(f"{path.name}: {where}{error}") from None
    return lesson
