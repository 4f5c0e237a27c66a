"""Describes each column of a CSV file, as spreadsheets and people save them."""

import argparse
import codecs
import csv
import io
import re
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path
from statistics import median

# The decimal mark, and the marks that may group thousands beside it.
MARKS = {"point": (".", ", '\u2019\u00a0\u202f"), "comma": (",", ". '\u2019\u00a0\u202f")}


def decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data:
        raise ValueError("it is not text. Save it as CSV, in UTF-8")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def rows_of(text: str, separator: str, *, strict: bool) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    rows = ([" ".join(cell.split()) for cell in row] for row in reader)
    return [row for row in rows if any(row)]


def separator_of(text: str) -> str:
    """The one that splits the header, and splits most rows as it does the header."""

    def fit(separator: str) -> tuple[int, int]:
        widths = [len(row) for row in rows_of(text[:65536], separator, strict=False)]
        return (widths.count(widths[0]), widths[0]) if widths and widths[0] > 1 else (0, 0)

    return max(",;\t", key=fit)


def table(text: str, skip: int) -> list[list[str]]:
    lines = io.StringIO(text, newline=None).readlines()[skip:]
    # Excel's way to name the separator.
    named = re.fullmatch(r"sep=(.)\n", lines[0]) if lines else None
    text = "".join(lines[1:] if named else lines)
    rows = rows_of(text, named[1] if named else separator_of(text), strict=True)
    if not rows:
        raise ValueError("it has no rows")
    header = rows[0]
    widths = (sum(map(bool, row)) for row in rows[1:])
    if (sum(map(bool, header)) == 1 and max(widths, default=0) > 2) or any(any(row[len(header) :]) for row in rows):
        raise ValueError(f"some rows are wider than the header {header}. If that is a title, use --skip")
    if len(header) == 1 and any(re.search(r"[;\t]", row[0]) for row in rows[1:]):
        raise ValueError(
            f"the header {header} has one column, and rows seem to have more. If it is a title, use --skip"
        )
    return rows


def number(cell: str, style: str) -> Decimal | None:
    mark, groups = MARKS[style]
    cell = cell.replace("\u2212", "-")
    if not re.fullmatch(rf"[-+]?(\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)([{mark}]\d+)?([eE][-+]?\d{{1,3}})?", cell):
        return None
    return Decimal(re.sub(f"[{groups}]", "", cell).replace(mark, "."))


def commonest(cells: list[str]) -> str:
    return ", ".join(f"{cell[:60]!r} ({count})" for cell, count in Counter(cells).most_common(5))


def describe(cells: list[str], styles: list[str]) -> str:
    readings = [[number(cell, style) for cell in cells] for style in styles]
    best = min(readings, key=lambda reading: reading.count(None))
    values = [value for value in best if value is not None]
    if len(values) * 2 <= len(cells):
        return f"text, {len(set(cells))} distinct; commonest: {commonest(cells)}"
    if any(other != best and other.count(None) == best.count(None) for other in readings):
        return f"numbers that can be read two ways; use --decimal. Commonest: {commonest(cells)}"
    total = sum(values, Decimal(0))
    figures = f"sum {total}, min {min(values)}, median {median(values)}, mean {total / len(values):.6g}"
    others = [cell for cell, value in zip(cells, best, strict=True) if value is None]
    left_out = f"; {len(others)} left out as not numbers: {commonest(others)}" if others else ""
    return f"numbers, {figures}, max {max(values)}{left_out}"


def report(header: list[str], rows: list[list[str]], styles: list[str]) -> None:
    repeats = len(rows) - len(set(map(tuple, rows)))
    print(f"{len(rows)} rows ({repeats} repeat an earlier one), {len(header)} columns")
    for index, name in enumerate(header):
        cells = [row[index] for row in rows if index < len(row) and row[index]]
        summary = describe(cells, styles) if cells else "no values"
        print(f"- {name or f'column {index + 1}'} ({len(rows) - len(cells)} empty): {summary}")
    if rows:
        print(f"Last row: {[cell[:60] for cell in rows[-1]]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="lines above the header")
    parser.add_argument("--decimal", choices=list(MARKS), help="the decimal mark, where a column leaves it open")
    options = parser.parse_args()
    # Whatever the locale, which in a sandbox may be ASCII.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        header, *rows = table(decode(options.file.read_bytes()), options.skip)
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{options.file}: {error}")
    report(header, rows, [options.decimal] if options.decimal else list(MARKS))


if __name__ == "__main__":
    main()
