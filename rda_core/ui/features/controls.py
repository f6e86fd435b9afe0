"""The Features page's choices: which models, which map, and which points in which colours."""

from dataclasses import dataclass

import streamlit as st

from rda_core.analysis import arrays, names, stages, text
from rda_core.config import Experiment
from rda_core.evaluation import projections
from rda_core.plots import features
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access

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
    """`mapped` are the stages that have features."""
    setup, settings, present = arrays.setup(run), run.settings, features.kinds(run)
    colourings = [name for name in features.COLOURINGS if setup.labelled or name != "Correctness"]
    usual = "Poison" if setup.poison_count else "Class"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        stage = st.segmented_control(
            "Stage beside the undefended model",
            mapped,
            default=mapped[-1],
            required=True,
            format_func=lambda stage: stages.title(stage, settings),
            key="stage",
            bind="query-params",
            help="Step through the stages: the same images stay on the map, and glide to their new places.",
        )
        method = st.segmented_control(
            "Map",
            list(projections.METHODS),
            default="tsne",
            required=True,
            format_func=projections.METHODS.__getitem__,
            key="map",
            bind="query-params",
            help="t-SNE and UMAP keep neighbours together but distort distances. PCA is a flat shadow.",
        )
        colouring = st.selectbox(
            "Colour by", colourings, colourings.index(usual), key="colour", bind="query-params", width=150
        )
        with st.popover("Points", icon=":material/filter_alt:"):
            kinds = st.pills(
                "Kinds of point",
                present,
                selection_mode="multi",
                default=[kind for kind in present if kind != _ADVERSARIAL],
                key="kinds",
                bind="query-params",
            )
            classes = st.multiselect(
                "Classes",
                range(len(setup.classes)),
                format_func=setup.classes.__getitem__,
                key="classes",
                bind="query-params",
                placeholder="All",
            )
            block, others = _block(run, mapped), _others(run)
        _ready_made(present, setup.classes, colourings)
    return View(stage or mapped[-1], method or "tsne", colouring, kinds or present, classes, block, others)


def _block(run: StoredRun, mapped: list[str]) -> int | None:
    voting = next((stage for stage in mapped if run.scores[stage].members > 1), None)
    if voting is None:
        return None
    kept = len(arrays.get(run, f"features-{voting}", "block_predictions"))
    return st.selectbox(
        "Block",
        range(kept),
        index=None,
        format_func=lambda block: str(block + 1),
        key="block",
        bind="query-params",
        placeholder="All, side by side" if kept == run.config.blocks else f"The first {kept}, side by side",
        help="Each block has a feature space of its own, so the map shows one block's or their concatenation.",
    )


def _others(run: StoredRun) -> list[StoredRun]:
    """Other runs on the same images, whose final models can go beside this one's."""
    groups = Experiment.groups()
    deciding = (*groups["Data"], *groups["Attack"], "seed")
    linked = st.query_params.get_all("beside")
    alike = {
        other.run_id: other
        for place, other in enumerate(access.runs())
        if (place < _RECENT or other.run_id in linked)
        and other.run_id != run.run_id
        and other.status == "done"
        and all(getattr(other.config, name) == getattr(run.config, name) for name in deciding)
    }
    if not alike:
        st.caption("Other runs with the same data, attack and seed can be put beside this one.")
        return []
    st.session_state["beside-menu"] = chosen = [run_id for run_id in linked if run_id in alike][:3]
    st.multiselect(
        "Beside it, other runs' final models",
        list(alike),
        format_func=lambda run_id: f"{names.run(alike[run_id])} · {run_id[-6:]}",
        key="beside-menu",
        max_selections=3,
        on_change=lambda: st.query_params.update(beside=st.session_state["beside-menu"]),
    )
    fitting = [
        alike[run_id]
        for run_id in chosen
        if features.same_points(run, alike[run_id]) and projections.stages(alike[run_id])
    ]
    for run_id in set(chosen) - {other.run_id for other in fitting}:
        st.warning(f"Run {text.markdown(run_id)} has no features of the same images, so it is left out.")
    return fitting


def _ready_made(present: list[str], classes: list[str], colourings: list[str]) -> None:
    three = [classes.index(name) for name in "459"] if set("459") <= set(classes) else list(range(len(classes)))[:3]
    views = {
        "The backdoor": ("Poison", [kind for kind in present if kind != _ADVERSARIAL], []),
        "The domain gap": ("Domain", ["source", "target"], []),
        "Attacked target on its source (CURDA, Figure 3)": ("Domain", ["source", _ADVERSARIAL], []),
        "Three classes and their anchors (CURDA, Figure 4)": ("Class", ["source", "target", _ADVERSARIAL], three),
    }
    views = {name: view for name, view in views.items() if set(view[1]) <= set(present) and view[0] in colourings}
    if "triggered target" not in present:
        del views["The backdoor"]
    st.menu_button(
        "Views",
        list(views),
        key="view",
        icon=":material/auto_awesome:",
        on_click=lambda: st.session_state.update(
            zip(("colour", "kinds", "classes"), views[st.session_state["view"]], strict=True)
        ),
    )
