"""The audit as a case: the verdict, the evidence, the suspects, and what cleansing gained."""

import streamlit as st

from rda_core.analysis import arrays, text
from rda_core.analysis import audit as audits
from rda_core.plots import audit as pictures
from rda_core.store.records import Audit
from rda_core.store.run import StoredRun
from rda_core.ui.audit import downloads, suspects
from rda_core.ui.experiment.draft import Draft
from rda_core.ui.shared import frame, monitor, show


def page(run: StoredRun) -> None:
    if (audit := run.audit) is None:
        _absent(run)
        return
    st.html(audits.verdict(run, audit).to_html())
    for number, finding in enumerate(audit.findings):
        show.heading(*audits.finding_heading(audit, number))
        st.html(pictures.exhibit_html(run, number, finding))
    suspects.section(run, audit)
    if audit.target_flagged and not audits.audits_itself(run):
        show.heading("In the target", audits.target_reading(audit))
        show.gallery(arrays.get(run, "audit", "target_images"), side=56)
    with st.container(key="bench"):
        left, right = st.columns(2, gap="large")
    with left:
        _gain(run, audit)
        downloads.section(run, audit, suspects.overruled(run))
    with right:
        show.chart(pictures.comparison(run, audit), "detectors")
        if audit.average_precision is not None and not audit.baselines:
            _again(run, "Compare with published detectors", detectors="all")


def _gain(run: StoredRun, audit: Audit) -> None:
    if table := audits.gain(run, audit):
        show.heading("What cleansing gained", audits.GAIN_READING)
        st.html(f'<div class="rda-scroll">{table.to_html()}</div>')
    elif audit.backdoors and not run.config.cleanse:
        _again(run, f"Train without these {text.count(audit.flagged, 'image')}", cleanse=True)


def _absent(run: StoredRun) -> None:
    if run.config.audit:
        ending = "Its result will appear here." if run.status in monitor.LIVE else "This run did not get that far."
        st.info(f"The audit follows the undefended model. {ending}", icon=":material/hourglass_top:")
        return
    st.info("This run was not audited. Training it again with the audit on reuses its cached stages.")
    _again(run, "Set that up", cleanse=True)
    if run.status == "done":
        downloads.poisoned_set(run)


def _again(run: StoredRun, label: str, **changes: object) -> None:
    """A link to the same run with some settings changed."""
    draft = Draft.of(run.config)
    for name, value in changes.items():
        draft.set(name, value)
    frame.link("experiment", label, **draft.address())
