"""Numbers and times as people write them. A cell that cannot be read raises a ValueError that says why."""

import re
from collections.abc import Iterable

# 1,234 and 1.234 are each a thousand in some countries and about one in others.
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark of a file, judged by its numbers and its separator; None if they leave a doubt."""
    usual, marks = "," if separator == ";" else ".", set()
    for cell in cells:
        last = re.search(r"([.,])\d+([eE][+-]?\d+)?\s*$", cell)
        if last and cell.count(last[1]) == 1 and not EITHER_WAY.fullmatch(cell.strip()):
            marks.add(last[1])
        elif cell.count(usual) == 1:  # spreadsheets save with semicolons where the comma is the decimal mark
            marks.add(usual)
    return marks.pop() if len(marks) == 1 else None


def parse_number(text: str, mark: str | None) -> float:
    plain = text.replace("\N{MINUS SIGN}", "-")
    if EITHER_WAY.fullmatch(plain) and mark is None:
        whole, decimal = re.sub("[.,]", "", plain), plain.replace(",", ".")
        raise ValueError(f"is ambiguous: write {whole} or {decimal}0")
    grouped = GROUPED.fullmatch(plain)
    if grouped and grouped[1] != mark:
        plain = plain.replace(grouped[1], "")
    plain = plain.replace(",", ".")
    if not DECIMAL.fullmatch(plain):
        raise ValueError("is not a number")
    return float(plain)


def parse_time(text: str, mark: str | None) -> float:
    """Seconds, from 75.5, 75.5 s, 1:15.5 or 0:01:15.5."""
    if ":" not in text:
        return parse_number(text.removesuffix("s").strip(), mark)
    clock = CLOCK.fullmatch(text)
    if not clock:
        raise ValueError("is not a time: write seconds, m:ss or h:mm:ss.s")
    hours, minutes, seconds = clock.groups("0")
    # Rounded so that 1:15.1 is the very same number as 75.1.
    return round(3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", ".")), 9)
