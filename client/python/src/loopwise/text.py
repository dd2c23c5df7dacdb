"""Text that others wrote: read in whichever encoding it has, and made safe to show."""

import re
from pathlib import Path

from loopwise.errors import InvalidArgument

MAX_FILE_BYTES = 256 << 20

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def read_text(path: Path) -> str:
    """The contents of a file in UTF-8, UTF-16 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    if path.stat().st_size > MAX_FILE_BYTES:
        raise InvalidArgument(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InvalidArgument(f"{path}: not a text file; save it as text in UTF-8")
    return text


def printable(text: str) -> str:
    """`text` with escapes in place of control characters, for a terminal or a page."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
