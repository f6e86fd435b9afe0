"""Where each model puts the images, as t-SNE, UMAP or PCA."""

from dataclasses import replace

import streamlit as st

from rda_core.analysis import stages, text
from rda_core.evaluation import projections
from rda_core.plots import features
from rda_core.store.run import StoredRun
from rda_core.ui.features import controls, mapping, selection
from rda_core.ui.shared import frame, monitor, picker, thumbnails

run = picker.page("Features", "What the model sees: similar images land close together.")
monitor.wait_for(run, run.status != "damaged" and bool(run.scores), "The features")
mapped = projections.stages(run)
if not mapped:
    st.info("This run stored no features, so there is nothing to map.")
    frame.link("votes", "See their votes instead")
    st.stop()

if unmapped_stages := [stages.title(stage, run.settings) for stage in run.scores if stage not in mapped]:
    st.info(
        f"No map of {text.markdown(' or '.join(unmapped_stages))}: its learner votes on fixed features that "
        "no training changes, so it has no feature space of its own. The Votes page shows what it learnt.",
        icon=":material/info:",
    )
view = controls.choose(run, mapped)
models: list[tuple[StoredRun, str, int | None]] = [(run, mapped[0], view.block)]
models += [(other, projections.stages(other)[-1], None) for other in view.others]
if view.stage != mapped[0]:
    models.append((run, view.stage, view.block))


def unmapped() -> list[str]:
    """Keep the maps coming. For each panel that lacks its map, why that failed, or "" while it is on its way."""
    if view.method == "pca":
        return []
    problems = [
        (stage, mapping.request(of, view.method, block), projections.missing(of, view.method, block))
        for of, stage, block in models
    ]
    return [problem for stage, problem, missing in problems if stage in missing]


@st.fragment(run_every=1)
def wait() -> None:
    with frame.guarded():
        if not (waiting := unmapped()) or any(waiting):
            st.rerun()


name, waiting = projections.METHODS[view.method], unmapped()
with st.container():  # Keeps the chart in one place on the page, so that it is not drawn from scratch.
    if any(waiting):
        st.error(
            f"The {name} map failed: {text.markdown(max(waiting))}. PCA is shown instead.", icon=":material/error:"
        )
        st.button("Try again", on_click=mapping.forget_failures)
    elif waiting:
        st.info(f"Working out the {name} map; PCA is shown meanwhile.", icon=":material/hourglass_top:")
        wait()

method = "pca" if waiting else view.method
panels = [features.Panel.of(of, stage, method, block) for of, stage, block in models]
panels = [
    panel if panel.run is run else replace(panel, title=f"{panel.title} (run {panel.run.run_id[-6:]})")
    for panel in panels
]
on_show = features.visible(panels[0], view.kinds, view.classes)
points = [point for point in selection.chosen(len(on_show)) if on_show[point]]
figure = features.maps(panels, method, view.colouring, shown_kinds=view.kinds, classes=view.classes, selected=points)
thumbnails.chart(figure, "features", [panel.images for panel in panels], selection.choose, lasso=True)
selection.gallery(panels, points)
