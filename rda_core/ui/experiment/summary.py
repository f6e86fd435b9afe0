"""A finished run's result: the verdict, the headline, the stages, and how to take it away."""

import streamlit as st

from rda_core.analysis import arrays, names, results, text
from rda_core.plots import headline, predictions
from rda_core.store.run import StoredRun
from rda_core.ui.shared import frame, linked, show


def outcome(run: StoredRun) -> None:
    st.html(headline.story(run).to_html() + headline.headline_html(run))


def details(run: StoredRun) -> None:
    setup = arrays.setup(run)
    if setup.labelled:
        show.chart(headline.stage_bars(run), "stages")
    else:
        show.chart(predictions.balance(run), "class-balance")
    stage_table(run)
    with st.container(horizontal=True):
        frame.link("features", "See the features")
        frame.link("votes", "See the votes")
        frame.link("audit", "Find the poison")
        frame.link("inspector", "Attack one image")
        frame.link("what_if", "Vary a setting", view="new", base=run.run_id)
    for note in setup.notes:
        st.caption(text.markdown(f"{note}."))
    for note in results.stage_notes(run):
        st.caption(text.markdown(note))
    settings, outcome = run.settings, run.outcome
    st.caption(
        text.markdown(
            f"Run {run.run_id}, seed {settings.seed}: {text.duration(outcome.seconds if outcome else 0)} on "
            f"{str(settings.device).upper()} ({settings.precision}, {text.count(setup.cores, 'core')})."
        )
    )


def stage_table(run: StoredRun) -> None:
    setup = arrays.setup(run)
    attacked = max(score.attack_images for score in run.scores.values())
    sizes = f"Measured on {text.count(setup.test_count, 'held-out target image')}."
    if attacked:
        sizes += f" The adversarial figures are on {attacked:,} of them."
        sizes += " Only the first and the last stage meet every attack." * (len(run.scores) > 2)
    show.heading("Every figure", sizes)
    with st.container(horizontal=True, vertical_alignment="center"):
        intervals = setup.labelled and linked.switch("Confidence intervals", "intervals")
        if setup.labelled:
            with st.popover("What the figures mean", type="tertiary", icon=":material/help:"):
                st.markdown(
                    "\n\n".join(f"**{names.metric(name)}.** {names.meaning(name)}" for name in results.measured(run))
                )
    show.table(results.interval_table(run) if intervals else results.stage_table(run), f"{run.run_id}-stages")
