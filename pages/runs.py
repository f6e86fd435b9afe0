"""Every stored run: open, cancel, resume, delete, export and import, and the disk that they take."""

import streamlit as st

from rda_core.analysis import text
from rda_core.store import disk, home, queue, sweep_archive
from rda_core.store.run import StoredRun
from rda_core.ui.classroom import access
from rda_core.ui.runs import run_list
from rda_core.ui.shared import address, frame, linked, monitor, picker


@st.fragment(run_every=2)
def follow(live: dict[str, object]) -> None:
    """Redraw the page when a run starts or ends."""
    if {run.run_id: run.status for run in access.runs() if run.run_id in live} != live:
        st.rerun()


def listing() -> None:
    rows = run_list.rows(access.runs())
    if not rows:
        st.info("No run is stored yet.", icon=":material/science:")
        frame.link("experiment", "Train one on the Experiment page")
        return
    live: dict[str, object] = {str(cells[-1]): cells[1] for cells in rows if cells[1] in monitor.LIVE}
    top = st.container(horizontal=True, vertical_alignment="center")
    buttons = top.container()
    with top:
        search = linked.text(
            "Search", "search", type="search", placeholder="Search", label_visibility="collapsed", width=260
        )
    rows = [cells for cells in rows if all(word in str(cells).lower() for word in search.lower().split())]
    if rows:
        selected = run_list.table(rows, search, current)
        with buttons:
            run_list.actions(selected)
        if len(selected) == 1:
            run_list.details(selected[0])
    else:
        st.info("No run matches. Search for a name, a domain, an attack or a status.")
    if live:
        queue.wake()
        follow(live)


def importing() -> None:
    st.caption("The archive of a run or a sweep from any machine opens here on every page, without its data.")
    file = st.file_uploader("Run archive", type="zip")
    if file and st.button("Import and open", type="primary"):
        if isinstance(found := sweep_archive.unpack(file), StoredRun):
            address.open_page("experiment", run=found.run_id)
        else:
            address.open_page("what_if", sweep=found.sweep_id)


def disk_use() -> None:
    if st.session_state.get("clean"):
        st.success(f"Freed {text.size(disk.clean())}.")
    used = disk.usage()
    sizes = {
        "Runs": used.runs,
        "Cache": used.cache,
        "Downloads, uploads and logs": used.other,
        "Free on the disk": used.free,
    }
    with st.grid(4, min_column_width=160):
        for label, size in sizes.items():
            st.metric(label, text.size(size), border=True)
    st.button(f"Clean up {text.size(used.unused)}", key="clean", icon=":material/mop:", disabled=not used.unused)
    st.caption(
        f"Everything is in {text.markdown(home.home())}. Cleaning up removes prepared images and the cached stages "
        "that no run uses. Every run stays whole, even one that is training."
    )


frame.header("Runs", "Every run is kept until it is deleted, whether or not this page is open.")
current = picker.current(or_newest=False)
if access.is_host():
    name, tab = linked.tabs({"stored": "Stored runs", "import": "Import", "disk": "Disk"})
    with tab, frame.guarded():
        {"stored": listing, "import": importing, "disk": disk_use}[name]()
else:
    listing()
