"""Where the dashboard's own files are: beside the package in a checkout, inside it once installed."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
ROOT = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent


def page(name: str) -> Path:
    """The path of a page's script, for `st.page_link` and `st.switch_page`."""
    return ROOT / "pages" / f"{name}.py"


@cache
def read(name: str) -> str:
    return (ROOT / "assets" / name).read_text(encoding="utf-8")
