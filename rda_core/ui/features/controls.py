"""The Features page's choices: which models, which map, and which points in which colours."""

from dataclasses import dataclass

import streamlit as st

from rda_core.analysis import arrays, labels, stages, text
from rda_core.config import Experiment
from rda_core.evaluation import projections
from rda_core.plots import features
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.shared import address, linked

_ADVERSARIAL = "adversarial target"
_RECENT = 50


@dataclass(frozen=True)
class View:
    stage: str
    method: str
    colouring: str
    kinds: list[str]
    classes: list[int]
    block: int | None
    others: list[StoredRun]


def choose(run: StoredRun, mapped: list[str]) -> View:
    """Draw the controls. `mapped` are the stages that have features; the first is always on show."""
    setup, settings, present = arrays.setup(run), run.settings, features.kinds(run)
    colourings = {name.lower(): name for name in features.COLOURINGS if setup.labelled or name != "Correctness"}
    stage = mapped[-1]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if later := {name: stages.title(name, settings) for name in mapped[1:]}:
            about = "Step through the stages: the same images stay on the map, and glide to their new places."
            label = "Stage beside the undefended model"
            stage = linked.choice(st.segmented_control, label, "stage", later, stage, help=about)
        about = "t-SNE and UMAP keep neighbours together but distort distances. PCA is a flat shadow."
        method = linked.choice(st.segmented_control, "Map", "map", projections.METHODS, help=about)
        usual = "poison" if setup.poison_count else "class"
        colouring = colourings[linked.choice(st.selectbox, "Colour by", "colour", colourings, usual, width=150)]
        with st.popover("Points", icon=":material/filter_alt:"):
            options, shown = {kind: kind for kind in present}, [kind for kind in present if kind != _ADVERSARIAL]
            kinds = linked.several(st.pills, "Kinds of point", "kinds", options, shown, selection_mode="multi")
            options = {str(index): name for index, name in enumerate(setup.classes)}
            classes = linked.several(st.multiselect, "Classes", "classes", options, placeholder="All")
            block, others = _block(run, mapped), _others(run)
        _ready_made(present, setup.classes)
    return View(stage, method, colouring, kinds or present, list(map(int, classes)), block, others)


def _block(run: StoredRun, mapped: list[str]) -> int | None:
    voting = next((stage for stage in mapped if run.scores[stage].members > 1), None)
    if voting is None:
        return None
    kept = len(arrays.get(run, f"features-{voting}", "block_predictions"))
    every = "All, side by side" if kept == run.config.blocks else f"The first {kept}, side by side"
    about = "Each block has a feature space of its own, so the map shows one block's or their concatenation."
    return linked.block("Block", kept, every, help=about)


def _others(run: StoredRun) -> list[StoredRun]:
    """Other runs on the same images, whose final models can go beside this one's."""
    groups = Experiment.groups()
    deciding = (*groups["Data"], *groups["Attack"], "seed")
    alike = {
        other.run_id: other
        for place, other in enumerate(access.runs())
        if (place < _RECENT or other.run_id in address.get("beside"))
        and other.run_id != run.run_id
        and other.status == "done"
        and all(getattr(other.config, name) == getattr(run.config, name) for name in deciding)
    }
    if not alike:
        st.caption("Other runs with the same data, attack and seed can be put beside this one.")
        return []
    label = "Beside it, other runs' final models"
    chosen = linked.several(st.multiselect, label, "beside", labels.with_ids(alike.values()), max_selections=3)
    fitting = [
        alike[run_id]
        for run_id in chosen
        if features.same_points(run, alike[run_id]) and projections.stages(alike[run_id])
    ]
    for run_id in set(chosen) - {other.run_id for other in fitting}:
        st.warning(f"Run {text.markdown(run_id)} has no features of the same images, so it is left out.")
    return fitting


def _ready_made(present: list[str], classes: list[str]) -> None:
    three = [classes.index(name) for name in "459"] if set("459") <= set(classes) else list(range(len(classes)))[:3]
    views = {
        "The backdoor": ("poison", [kind for kind in present if kind != _ADVERSARIAL], []),
        "The domain gap": ("domain", ["source", "target"], []),
        "Attacked target on its source (CURDA, Figure 3)": ("domain", ["source", _ADVERSARIAL], []),
        "Three classes and their anchors (CURDA, Figure 4)": ("class", ["source", "target", _ADVERSARIAL], three),
    }
    views = {name: view for name, view in views.items() if set(view[1]) <= set(present)}
    if "triggered target" not in present:
        del views["The backdoor"]

    def show_view() -> None:
        colour, kinds, shown = views[st.session_state["view"]]
        address.put(colour=colour, kinds=",".join(kinds), classes=",".join(map(str, shown)) or None, points=None)

    st.menu_button("Views", list(views), key="view", icon=":material/auto_awesome:", on_click=show_view)
