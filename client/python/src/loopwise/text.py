"""Text that others wrote: read in whichever encoding it has, and made safe to show."""

import re
from pathlib import Path
from typing import IO

from loopwise.errors import InvalidArgument

MAX_FILE_BYTES = 256 << 20

# What plants write for the two states of a switch, in lower case.
SWITCH_WORDS = {"on": 1.0, "true": 1.0, "off": 0.0, "false": 0.0}

_SAMPLE_BYTES = 4 << 20
# The codecs that leave out a byte order mark.
_DROPS_ITS_MARK = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def open_text(path: Path) -> IO[str]:
    """Opens a file in UTF-8, UTF-16 or Windows-1252, whichever its beginning is in."""
    from bs4.dammit import UnicodeDammit

    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        # Ending on ASCII, at an even length, cuts no character in two.
        while not head[-1:].isascii() and (more := file.read(2)):
            head += more
    found = UnicodeDammit(head, user_encodings=["utf-8", "cp1252"])
    if found.unicode_markup is None or "\0" in found.unicode_markup:
        raise InvalidArgument(f"{path}: not a text file; save it as text in UTF-8")
    encoding = found.original_encoding or "utf-8"
    return path.open(encoding=_DROPS_ITS_MARK.get(encoding, encoding), errors="replace")


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InvalidArgument(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    with open_text(path) as file:
        return file.read()


def printable(text: str) -> str:
    """`text` with escapes in place of control characters, for a terminal or a page."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
