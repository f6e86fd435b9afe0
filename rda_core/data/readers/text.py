"""Text files as editors and spreadsheets save them."""

lazy from charset_normalizer import CharsetMatch, from_bytes


def read(data: bytes) -> CharsetMatch:
    """The bytes as Unicode if they are that, else as Windows-1252; `str` gives the text. Raises ValueError."""
    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    if not readings:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return min(readings, key=lambda reading: reading.encoding == "cp1252")
