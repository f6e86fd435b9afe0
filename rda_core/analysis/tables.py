"""A small table of results, written as HTML, CSV or LaTeX."""

import csv
import html
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from rda_core.analysis import text

type Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """Rows under named columns.

    Floats are fractions, shown as percentages, unless `formats` has a function for their column.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    formats: Mapping[str, Callable[[float], str]] = field(default_factory=dict)

    def to_csv(self) -> bytes:
        """The table as CSV, unrounded, in UTF-8 with the mark that Excel needs."""
        out = io.StringIO()
        csv.writer(out).writerows(
            [text.spreadsheet(cell) if isinstance(cell, str) else cell for cell in row]
            for row in (self.columns, *self.rows)
        )
        return out.getvalue().encode("utf-8-sig")

    def to_latex(self) -> str:
        """The table as a LaTeX tabular for the booktabs package."""
        head, *body = (" & ".join(map(text.latex, row)) + r" \\" for row in (self.columns, *self._shown()))
        alignment = "".join(side[0] for side in self._sides())
        lines = (rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule")
        return "\n".join(lines) + "\n\\end{tabular}\n"

    def to_html(self) -> str:
        sides = self._sides()

        def line(tag: str, row: Sequence[str]) -> str:
            cells = zip(sides, map(html.escape, row), strict=True)
            return (
                "<tr>" + "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in cells) + "</tr>"
            )

        body = "".join(line("td", row) for row in self._shown())
        return f'<table class="rda-table"><thead>{line("th", self.columns)}</thead><tbody>{body}</tbody></table>'

    def _shown(self) -> list[list[str]]:
        return [[self._show(*pair) for pair in zip(self.columns, row, strict=True)] for row in self.rows]

    def _show(self, column: str, cell: Cell) -> str:
        if isinstance(cell, str):
            return cell
        if cell is not None and column in self.formats:
            return self.formats[column](cell)
        return f"{cell:,}" if isinstance(cell, int) else text.percent(cell)

    def _sides(self) -> list[str]:
        places = range(len(self.columns))
        return ["left" if any(isinstance(row[at], str) for row in self.rows) else "right" for at in places]
