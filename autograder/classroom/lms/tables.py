"""Reads a CSV file as a person or an LMS saved it, and writes one that a spreadsheet can open."""

import csv
import io
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autograder.errors import UserError

MAX_TABLE_BYTES = 20_000_000
_HEADER_WITHIN_LINES = 20
_DELIMITERS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    raw: str
    """Exactly as in the file."""

    def text(self, column: int) -> str:
        return tidy(self.cells[column]) if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    path: Path
    preamble: str
    """Whatever stands above the header."""
    delimiter: str
    header: Row
    rows: list[Row]

    @property
    def headings(self) -> list[str]:
        return [squashed(cell) for cell in self.header.cells]

    def records(self) -> Iterator[Row]:
        """The rows, less blank ones and repeats of the header."""
        headings = self.headings
        for row in self.rows:
            if any(map(tidy, row.cells)) and list(map(squashed, row.cells)) != headings:
                yield row

    def edited(self, edits: Mapping[int, Mapping[int, str]]) -> str:
        """The file's text, with new values by line and column. Other rows are left untouched."""
        parts = [self.preamble, self.header.raw]
        for row in self.rows:
            if values := edits.get(row.line):
                padded = row.cells + [""] * (len(self.header.cells) - len(row.cells))
                cells = [values.get(column, cell) for column, cell in enumerate(padded)]
                line_end = row.raw[len(row.raw.rstrip("\r\n")) :]
                parts.append(to_csv([cells], self.delimiter).removesuffix("\r\n") + line_end)
            else:
                parts.append(row.raw)
        return "".join(parts)

    def error(self, row: Row, problem: str) -> UserError:
        return UserError(f"{self.path}, line {row.line}: {problem}")


def tidy(text: str) -> str:
    """One spelling for accents and spaces, without the invisible marks that pasting leaves."""
    visible = text.translate(dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff")))
    return " ".join(unicodedata.normalize("NFC", visible).split())


def folded(text: str) -> str:
    """One spelling for capitals and full-width letters too."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def squashed(text: str) -> str:
    """`First Name`, `first_name` and `FIRSTNAME` are all `firstname`."""
    return "".join(filter(str.isalnum, folded(text)))


def read_table(path: Path, known_headings: Collection[str]) -> Table:
    """The header is the line that, split at one of the delimiters, has the most known headings."""
    lines = _lines_of(path)

    def known_in(guess: tuple[int, str]) -> int:
        cells = lines[guess[0]].split(guess[1])
        return len({squashed(cell) for cell in cells}.intersection(known_headings))

    top = range(min(len(lines), _HEADER_WITHIN_LINES))
    start, delimiter = max(((line, each) for line in top for each in _DELIMITERS), key=known_in)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], start + 1
    try:
        for cells in reader:
            end = start + reader.line_num
            rows.append(Row(line, cells, "".join(lines[line - 1 : end])))
            line = end + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: check the quotation marks ({error}).") from error

    table = Table(path, "".join(lines[:start]), delimiter, rows[0], rows[1:])
    width = len(table.header.cells)
    for row in table.rows:
        if any(map(tidy, row.cells[width:])):
            raise table.error(
                row,
                f"it has more cells than the header on line {table.header.line}. "
                f"Put quotation marks around any value that holds {delimiter!r}.",
            )
    return table


def _lines_of(path: Path) -> list[str]:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**6} MB for a table.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(file)
    except UnicodeDecodeError as error:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    if not lines:
        raise UserError(f"{path} is empty.")
    return lines


def as_text(value: str) -> str:
    """Keeps a spreadsheet from running the value as a formula."""
    return f"'{value}" if value.startswith(_FORMULA_STARTS) else value


def to_csv(rows: Iterable[Sequence[str]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()
