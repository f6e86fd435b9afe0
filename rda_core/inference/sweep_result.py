"""Sweeps from Python."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy from plotly.graph_objects import Figure

from rda_core.analysis import grid as grids
from rda_core.analysis import sweep_tables
from rda_core.analysis.tables import Table
from rda_core.config import VARIANT, Experiment, read_file
from rda_core.errors import LabError
from rda_core.execution.runner import Watch, usual_watch
from rda_core.execution.sweeping import drive
from rda_core.store import sweeps
lazy from rda_core.inference import notebook
lazy from rda_core.plots import sweeps as charts


class SweepResult(sweeps.Sweep):
    """A stored sweep, by its id. Where a method takes a stage, the default is the one that its page opens at."""

    def to_frame(self) -> pd.DataFrame:
        """A row for each stage of each run, with every setting that differs between runs and every metric."""
        return pd.DataFrame(sweep_tables.records(self))

    def table(self, stage: str | None = None) -> Table:
        """Means over seeds, beside the undefended model's. The table has `to_latex`, `to_csv` and `to_html`."""
        return sweep_tables.means(*self._at(stage))

    def figure(self, metric: str = "attack_success", stage: str | None = None, **picked: Any) -> Figure:
        """A metric's curves over the last two axes. Keywords pick one value of each other axis, as in attack="sig"."""
        grid, stage = self._at(stage)
        if metric not in (measured := grid.metrics(stage)):
            raise LabError(f"metric: choose from {', '.join(measured)}")
        for axis, value in picked.items():
            if value not in grid.axes.get(axis, ()):
                raise LabError(f"the sweep has no {axis} {value!r}; it varies {dict(grid.axes)}")
        [(words, part)] = grid.parts([axis for axis in grid.axes if axis not in picked], picked)
        if len(part.axes) not in (1, 2):
            raise LabError(f"a figure shows one or two of the axes {list(grid.axes)}; pick a value of each other one")
        return notebook.titled(charts.of_part(charts.curves(part, stage, None, [metric])[0], words))

    def _repr_html_(self) -> str:
        reading = sweep_tables.reading(grids.of(self))
        return f"{self.table().to_html()}<p><small>{reading} Sweep {self.sweep_id}.</small></p>"

    def _at(self, stage: str | None) -> tuple[grids.Grid, str]:
        grid = grids.of(self)
        if stage and stage not in (*grid.stages, grids.FINAL):
            raise LabError(f"stage: choose from {', '.join(grid.stages)}")
        return grid, stage or grid.usual_stage


def sweep(
    experiment: Experiment | str | Path,
    vary: sweeps.Vary = frozendict(),
    *,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    name: str = "",
    watch: Watch | None = None,
) -> SweepResult:
    """Train every combination in this process, and store the sweep. The same call continues one that was stopped.

    Args:
        experiment: The settings that stay fixed, or a TOML file, which may have `[vary]` and `[variants.NAME]` tables.
        vary: The values of each varied setting, as in {"attack": ["badnet", "sig"], "seed": range(3)}.
        variants: Named bundles of settings, as in {"vote": {}, "ours": {"cleanse": True, "relabel": True}}.
        name: A name for the sweep in lists.
        watch: Called with each report of progress.

    Raises:
        LabError: For a bad grid, before anything trains; or after the other runs, if one failed.
    """
    if not isinstance(experiment, Experiment):
        written, listed = read_file(experiment)
        experiment, vary = Experiment.written(written), listed | dict(vary)
    stored = sweeps.record(experiment, {**vary, VARIANT: variants} if variants else vary, name=name)
    stored.clear_stop()
    drive(stored, watch or usual_watch())
    stored.check_finished()
    return SweepResult(stored.sweep_id)
