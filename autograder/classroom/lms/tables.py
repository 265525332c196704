"""Reads a CSV file as a person or an LMS saved it, and writes one that a spreadsheet can open."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from cleanwindow.errors import UserError

MAX_TABLE_BYTES = 20_000_000
_HEADER_WITHIN_LINES = 20
_DELIMITERS = ",;\t|"
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"))
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, eq=False)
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

    @cached_property
    def headings(self) -> list[str]:
        return [squashed(cell) for cell in self.header.cells]

    def records(self) -> Iterator[Row]:
        """The rows, less blank ones and repeats of the header."""
        for row in self.rows:
            if any(map(tidy, row.cells)) and list(map(squashed, row.cells)) != self.headings:
                yield row

    def cell(self, row: Row, heading: str) -> str:
        """Empty if the table has no such column."""
        return row.text(self.headings.index(heading)) if heading in self.headings else ""

    def edited(self, edits: Mapping[Row, Mapping[int, str]]) -> str:
        """The file's text, with new values by row and column. Other rows are left untouched."""
        parts = [self.preamble, self.header.raw]
        for row in self.rows:
            if values := edits.get(row):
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
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def folded(text: str) -> str:
    """One spelling for capitals and full-width letters too."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def squashed(text: str) -> str:
    """`First Name`, `first_name` and `FIRSTNAME` are all `firstname`."""
    return "".join(filter(str.isalnum, folded(text)))


def read_table(path: Path, known: Set[str], identifying: Set[str]) -> Table:
    """`known` are the headings to look for. The header must have one that is `identifying`."""
    lines = _lines_of(path)
    start, delimiter = _find_header(path, lines, known, identifying)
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


def _find_header(
    path: Path, lines: list[str], known: Set[str], identifying: Set[str]
) -> tuple[int, str]:
    """The index of the line, and the delimiter, that give the most known headings."""

    def headings(index: int, delimiter: str) -> set[str]:
        return set(map(squashed, lines[index].split(delimiter)))

    top = product(range(min(len(lines), _HEADER_WITHIN_LINES)), _DELIMITERS)
    start, delimiter = max(top, key=lambda guess: len(headings(*guess) & known))
    if headings(start, delimiter) & identifying:
        return start, delimiter
    for index, delimiter in product(range(_HEADER_WITHIN_LINES, len(lines)), _DELIMITERS):
        if headings(index, delimiter) & identifying:
            raise UserError(
                f"{path} has its header on line {index + 1}, and only the first "
                f"{_HEADER_WITHIN_LINES} lines are searched for it. Delete the lines above it."
            )
    raise UserError(
        f"{path} has no column that identifies a student. Head one student_id, username or "
        f"email. Line {start + 1} reads {lines[start].strip()[:100]!r}."
    )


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
