"""`rda lessons`."""

from cyclopts import App

from rda_core.analysis import text
from rda_core.commands import console, progress
from rda_core.commands.console import out, plain
from rda_core.errors import LabError
from rda_core.execution import runner
from rda_core.lessons import library
from rda_core.store import queue

lessons = App(name="lessons", help="The guided lessons: whether they are ready, training them, and editing them.")


@lessons.default
def status() -> None:
    """Say whether the class is ready."""
    found, problems = library.lessons()
    readiness = library.Readiness.of(found.values())
    rows = [(name, each.title, f"{len(readiness.runs(each))} of {len(each.runs)}") for name, each in found.items()]
    console.table(["File", "Lesson", "Runs stored"], rows, left=2)
    if problems := problems + library.Plan.of(found).problems:
        raise LabError("; ".join(problems))
    missing = text.count(len(readiness.missing), "run")
    out.print(f"\nNot ready: `rda lessons prepare` trains {missing}." if readiness.missing else "\nThe class is ready.")


@lessons.command
def prepare() -> None:
    """Train every run that the lessons need and that is not stored. Ctrl-C stops it, and the same command goes on."""
    found, _ = library.lessons()
    plan, failures = library.Plan.of(found), []
    if plan.to_train:
        progress.announce(text.count(len(plan.to_train), "run"), plan.seconds)
    for run in library.Readiness.of(found.values()).training():
        if run.request.sweep == library.QUEUED_AS:
            queue.cancel(run)  # The page's button asked for it; this process takes it over.
    with progress.showing() as watch:
        for number, experiment in enumerate(plan.to_train, 1):
            name = library.run_name(experiment, found.values())
            console.note(f"[{number}/{len(plan.to_train)}] {name}")
            try:
                runner.train(experiment, name=name, watch=watch)
            except LabError as error:
                failures.append(f"{name}: {error}")
    status()
    if failures:
        raise LabError("; ".join(failures))


@lessons.command
def copy() -> None:
    """Copy the built-in lessons to a folder where you can edit them and add your own."""
    copied = library.copy_built_in()
    console.note(f"Copied {text.count(len(copied), 'lesson')}. Any file that was there already is untouched.")
    out.print(plain(library.own_folder()))
