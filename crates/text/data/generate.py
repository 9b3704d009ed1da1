"""Rewrite the tables in this folder from the Unicode database of the CPython that runs this script."""

import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

OLD = unicodedata.ucd_3_2_0


def is_case_ignorable(c: str) -> bool:
    """The property shows only in how a sigma is lowered: what comes after such a character decides."""
    return f"AΣ{c}".lower()[1] != f"AΣ{c}A".lower()[1]


FLAGS: dict[str, Callable[[str], bool]] = {
    "a": str.isalpha,
    "n": str.isnumeric,
    "s": str.isspace,
    "l": str.islower,
    "u": str.isupper,
    "i": is_case_ignorable,
    "p": str.isprintable,
    "X": str.isidentifier,
    "x": lambda c: f"a{c}".isidentifier(),
}


def properties(db: Any, c: str) -> str:
    flags = "".join(flag for flag, holds in FLAGS.items() if db is unicodedata and holds(c))
    flags += "m" * db.mirrored(c) + "d" * (db.decimal(c, None) is not None)
    fields = db.category(c), db.bidirectional(c), db.east_asian_width(c), db.combining(c), flags
    return ";".join(map(str, fields))


def code_points(text: str) -> str:
    return " ".join(f"{ord(c):04X}" for c in text)


def characters() -> Iterator[str]:
    return map(chr, range(sys.maxunicode + 1))


def runs(db: Any) -> Iterator[str]:
    for fields, run in groupby(characters(), lambda c: properties(db, c)):
        yield f"{code_points(next(run))};{fields}"


def casing() -> Iterator[str]:
    for c in characters():
        forms = c, c.lower(), c.upper(), c.title(), c.casefold()
        if len(set(forms)) > 1:
            yield ";".join(map(code_points, forms))


def numbers(db: Any, wanted: Callable[[str], bool]) -> Iterator[str]:
    for c in filter(wanted, characters()):
        yield f"{code_points(c)};{db.digit(c, '')};{db.numeric(c, '')}"


def changed_value(c: str) -> bool:
    return OLD.category(c) != "Cn" and OLD.numeric(c, None) != unicodedata.numeric(c, None)


def decompositions() -> Iterator[str]:
    for c in characters():
        if not "가" <= c <= "힣" and (mapping := unicodedata.decomposition(c)):
            yield f"{code_points(c)};{mapping}"


def write(name: str, columns: str, rows: Iterable[str]) -> None:
    lines = f"# Written by generate.py. {columns}", *rows, ""
    Path(__file__).with_name(name).write_text("\n".join(lines), encoding="ascii")


def main() -> None:
    run_columns = "First code point of a run; category; bidi class; width; combining class; flags"
    number_columns = "Code point; digit; numeric value"
    write("properties.txt", run_columns, runs(unicodedata))
    write("properties-3.2.txt", run_columns, runs(OLD))
    write("casing.txt", "Code point; lower; upper; title; folded", casing())
    write("numbers.txt", number_columns, numbers(unicodedata, str.isnumeric))
    write("numbers-3.2.txt", f"{number_columns}, where 3.2 differs", numbers(OLD, changed_value))
    write("decompositions.txt", "Code point; mapping", decompositions())


if __name__ == "__main__":
    main()
