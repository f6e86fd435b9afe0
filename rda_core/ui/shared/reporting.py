"""The button that saves a report."""

from rda_core.plots import report
from rda_core.store.run import StoredRun
from rda_core.store.sweeps import Sweep
from rda_core.ui.shared import assets, show


def document(subject: StoredRun | Sweep) -> str:
    styles = "".join(assets.read(name) for name in ("style.css", "classroom.css", "report.css"))
    scripts = {name: assets.read(f"{name}.js") for name in ("sliders", "saving", "report")}
    written = report.of_sweep(subject) if isinstance(subject, Sweep) else report.of_run(subject)
    return written.to_html(styles, scripts)


def file_name(subject: StoredRun | Sweep) -> str:
    return f"rda-{subject.folder.name}.html"


def button(subject: StoredRun | Sweep) -> None:
    show.download("Report", lambda: document(subject), file_name(subject))
