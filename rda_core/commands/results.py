"""A run's results in the terminal."""

from rda_core.analysis import arrays, audit, names, results, stages, text
from rda_core.analysis.verdict import verdict
from rda_core.commands import console
from rda_core.commands.console import err, out
from rda_core.store import queue
from rda_core.store.run import StoredRun

_SHOWN = ("clean_accuracy", "poison_accuracy", "attack_success", "attack_success_untriggered", "robust_accuracy")


def show(run: StoredRun, *, json: bool) -> None:
    if json:
        console.print_json(run.summary())
        return
    out.print(console.plain(names.run(run)), style="bold")
    outcome = run.outcome
    if run.status != "done" or outcome is None:
        progress = run.progress() if run.status == "running" else None
        detail = f"{progress.fraction:.0%}, {progress.message}" if progress else queue.problem(run)
        out.print(console.plain(f"Run {run.run_id} is {run.status}" + (f": {detail}" if detail else ".")))
        return
    _table(run)
    judged, settings = verdict(run), run.settings
    lines = [f"{judged.title}. {judged.sentence}", *judged.notes, *(f"{note}." for note in arrays.setup(run).notes)]
    lines += results.stage_notes(run)
    if found := run.audit:
        lines.append(
            f"Audit: {found.verdict}. {audit.sentence(found)} `rda runs audit {run.run_id}` lists the ranking."
        )
    for line in lines:
        out.print(console.plain(line), soft_wrap=not out.is_terminal)
    took = f"{text.duration(outcome.seconds)} on {settings.device} in {settings.precision}"
    out.print(f"\nRun {run.run_id} took {took}.")
    err.print("`rda` opens it in the dashboard.")


def _table(run: StoredRun) -> None:
    scores, settings = results.finished_scores(run), run.settings
    out.print()
    if not arrays.setup(run).labelled:
        table = results.stage_table(run)
        cells = ([text.percent(cell) if isinstance(cell, float | None) else cell for cell in row] for row in table.rows)
        console.table(table.columns, cells, left=2)
        out.print()
        return
    metrics = [name for name in results.measured(run) if name in _SHOWN]
    last = list(scores.values())[-1]
    sizes = {name: results.images_behind(run, last, name) for name in metrics}
    rows = [
        [stages.title(stage, settings), *(text.percent(score.metrics.get(name)) for name in metrics)]
        for stage, score in scores.items()
    ]
    rows.append(["  its 95% interval", *(_interval(last.metrics.get(name), sizes[name]) for name in metrics)])
    rows.append(["  test images", *(f"{sizes[name]:,}" for name in metrics)])
    headers = {name: names.metric(name) for name in metrics}
    if "robust_accuracy" in headers:
        headers["robust_accuracy"] += f"\n{results.budget_words(settings)}"
    console.table(["Stage", *headers.values()], rows)
    out.print()


def _interval(share: float | None, images: int) -> str:
    if share is None:
        return ""
    low, high = results.interval(share, images)
    return f"{low * 100:.1f}–{high * 100:.1f}"


def say_which_stage(run: StoredRun, stage: str | None) -> None:
    """Tell whose model a command took, and what another stage offers."""
    scores, settings = run.scores, run.settings
    taken = stage or settings.stages[-1]
    others = [
        f"{name} ({text.percent(score.metrics['clean_accuracy'])} clean)" if score.metrics["clean_accuracy"] else name
        for name, score in scores.items()
        if name != taken
    ]
    console.note(f"Took the stage {taken}. --stage also offers {', '.join(others)}.")
    if len(scores) == len(settings.stages) and (trade := results.robustness_trade(settings, scores)):
        console.note(trade)
