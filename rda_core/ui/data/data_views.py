"""What the Data page shows: one domain as it was read, a pair, and the built-in sets."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from rda_core import catalog
from rda_core.analysis import text
from rda_core.analysis.tables import Table
from rda_core.config import Experiment
from rda_core.data import inventory, load, uploads
from rda_core.data.classes import identity
from rda_core.data.domain import Domain, Say
from rda_core.data.kinds import KINDS
from rda_core.errors import LabError
from rda_core.plots.class_counts import class_counts
from rda_core.ui.classroom import access
from rda_core.ui.experiment.preview import FEW_PER_CLASS
from rda_core.ui.shared import address, frame, linked, show

_ROWS_SHOWN = 200
_STATES = frozendict(
    {
        "built in": "Built in",
        "present": "On this machine",
        "downloads": "Downloads when used",
        "missing": "Get it by hand",
    }
)
_CLASS_SETS = frozendict(
    {
        "equal": "They must be the same",
        "shared": "Keep the shared classes only",
        "source": "Keep all of the source's classes",
        "unlabelled": "Ignore the target's labels",
    }
)


@contextmanager
def _progress() -> Iterator[Say]:
    line = st.empty()

    def say(message: str) -> None:
        line.info(text.markdown(message), icon=":material/hourglass_top:")

    try:
        yield say
    finally:
        line.empty()


def domain(role: str, name: str) -> Domain | None:
    """Read and show one domain. One that is not here is downloaded only on request."""
    stock = inventory.stock(name) if name in catalog.entries("domain") else None
    if stock is None or not stock.ready:
        access.require_host("read other data")
    if stock and not stock.ready:
        st.info(text.markdown(f"{stock.title} is not on this machine. {stock.how_to_get}"))
        if stock.state == "missing" or not st.button(
            "Download it now", key=f"data-{role}-get", icon=":material/download:"
        ):
            return None
    with _progress() as say, uploads.by_their_names():
        read = load.open_domain(name, say)
    if stock and not stock.ready:
        st.rerun()
    st.markdown(text.markdown(inventory.summary(read)))
    show.gallery(*inventory.samples(read), side=52 if read.side <= 32 else 72)
    if notes := load.skipped_notes(read):
        st.warning("  \n".join(text.markdown(f"{note[0].upper()}{note[1:]}.") for note in notes))
    if read.classes:
        with st.expander("Images per class"):
            _long_table(Table(("Class", "Images"), inventory.class_counts(read)), f"{role}-classes")
    if read.skipped and access.is_host():
        with st.expander(f"Skipped: {text.count(len(read.skipped), 'file')}"):
            _long_table(Table(("File", "Why"), read.skipped), f"{role}-skipped")
    if stock:
        st.caption(text.markdown(stock.credit))
    return read


def _long_table(table: Table, name: str) -> None:
    st.html(f'<div class="rda-scroll">{Table(table.columns, table.rows[:_ROWS_SHOWN]).to_html()}</div>')
    if len(table.rows) > _ROWS_SHOWN:
        st.caption(f"The first {_ROWS_SHOWN} of {len(table.rows):,}. The download has them all.")
    show.downloads(lambda: table, name)


def pair(names: dict[str, str], source: Domain, target: Domain) -> None:
    show.heading("As a pair", "Classes are matched by name. The target sets the kind and the size.")
    kinds = {"auto": f"Told from the pixels: {KINDS[target.kind]}"} | {kind: KINDS[kind].capitalize() for kind in KINDS}
    about = Experiment.fields()["kind"].description
    kind = linked.choice(st.selectbox, "Kind of images", "kind", kinds, help=about, width=360)
    result = st.container()
    changes = _class_controls(source, target)
    changes |= {} if kind == "auto" else {"kind": kind}
    with result, frame.guarded():
        plan = _plan(Experiment(**names, **changes), source, target)
        st.markdown(text.markdown(inventory.pair_summary(plan)))
        for note in plan.notes:
            st.caption(text.markdown(f"{note}."))
        filled = len(plan.source_rows) // (len(plan.classes) * FEW_PER_CLASS)  # Blocks that the source can fill.
        blocks = max(1, min(Experiment.preset().blocks, filled, len(plan.target_rows)))
        settings = names | changes | {"blocks": str(blocks)}
        with st.container(horizontal=True):
            frame.link("experiment", "Attack and defend this pair", **settings)
            frame.link("playground", "Try it in the Playground", **settings)
            frame.link("experiment", "Audit the source as it is", **settings, attack="none", cleanse="true")
        show.chart(class_counts(inventory.pair_counts(plan)), "class-counts")


def _plan(experiment: Experiment, source: Domain, target: Domain) -> load.Plan:
    """Pair the two. A message names this page's controls, where the command line's names settings."""
    try:
        return load.pair_up(experiment, source, target)
    except LabError as error:
        message = re.sub(r"set class_sets to (\w+)", lambda found: f"choose “{_CLASS_SETS[found[1]]}”", str(error))
        raise LabError(message.replace("rename_classes", "“Rename classes”")) from None


def _class_controls(source: Domain, target: Domain) -> dict[str, str]:
    """The settings for matching classes that are not at their defaults. They show wherever a message may name them."""
    alike = set(map(identity, source.classes)) == set(map(identity, target.classes))
    asked = address.view().keys() & {"class_sets", "rename_classes"}
    if not asked and (not target.classes or (alike and not source.aliases and not target.aliases)):
        return {}
    left, right = st.columns(2, gap="large")
    class_sets = linked.choice(left.radio, "Class sets", "class_sets", _CLASS_SETS)
    with right:
        about = "Names that mean the same class."
        renames = linked.text("Rename classes", "rename_classes", help=about, placeholder="automobile=car, puppy=dog")
    return ({} if class_sets == "equal" else {"class_sets": class_sets}) | (
        {"rename_classes": renames} if renames else {}
    )


def built_in() -> None:
    stocks = [stock for stock in inventory.everything() if stock.name in access.domains()]
    show.heading("Built-in sets", "Choose one above to see its images, its classes and who made it.")
    rows = [(stock.title, stock.name, stock.description, _STATES[stock.state]) for stock in stocks]
    st.html(
        f'<div class="rda-scroll">{Table(("Set", "Name in settings", "What it is", "State"), rows).to_html()}</div>'
    )
    if advice := dict.fromkeys(stock.how_to_get for stock in stocks if not stock.ready):
        with st.expander("How to get the rest"):
            for line in advice:
                titles = ", ".join(stock.title for stock in stocks if stock.how_to_get == line)
                st.markdown(f"**{text.markdown(titles)}.** {text.markdown(line)}")
