"""Numbers as words, and users' text made harmless for each place that would interpret it."""

import html
import math
import re

_LATEX = frozendict(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # After the \\ that ends a row, a bracket or a star would be read as its option.
        "*": "{*}",
        "\n": " ",
        "ε": r"$\varepsilon$",
        "±": r"$\pm$",
        "→": r"$\rightarrow$",
        "∞": r"$\infty$",
        "−": "$-$",
        "–": "--",
    }
)


def markdown(text: object) -> str:
    """Escape text for Streamlit's labels and messages."""
    # Addresses and :icons: are recognized after backslashes are read, so an invisible joiner breaks those up.
    joined = re.sub(r"(:(?=//|[\w/+-]+:)|www(?=\.)|@)", "\\1\u2060", " ".join(str(text).split()), flags=re.IGNORECASE)
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", joined)


def plotly(text: object) -> str:
    """Escape text for a figure's legend, ticks and hover labels, which read HTML tags, %{templates} and $TeX$."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def latex(text: object) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in str(text))


def spreadsheet(text: str) -> str:
    """Escape a CSV cell, which a spreadsheet would run if it began like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def percent(fraction: float | None, digits: int = 1) -> str:
    return "–" if fraction is None else f"{fraction:.{digits}%}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} hours" if seconds < 172_800 else f"{seconds / 86_400:.0f} days"


def size(octets: int) -> str:
    power = min(3, int(math.log10(max(octets, 1)) // 3))
    return f"{octets / 1000**power:.{1 if power > 1 else 0}f} {('bytes', 'kB', 'MB', 'GB')[power]}"
