"""Turns the cells of a table into numbers of a tensor's type."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import chain

import numpy as np

from bitlane._errors import InputError
from bitlane._tensors import Array

# The number of a line, how many of its values came before, and the next ones.
Cells = tuple[int, int, list[str]]

_NUMBER = re.compile(
    r"\s*([-+\u2212]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity|0x[0-9a-f]+)|true|false)\s*", re.I
)
_MAY_GROUP_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")
_GROUPS_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,'\s]\d{3})+([.,]\d+)?\s*")
_MINUS = "\u2212"  # Spreadsheets in Nordic locales write this sign.
_TRUTHS = {"true": "1", "false": "0"}


class CellError(InputError):
    """A cell is no number of the type."""


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


class CellReader:
    """Reads one file's cells, which must agree on their base and their decimal mark.

    Hexadecimal numbers are bit patterns, so 0xFF is -1 in int8. An integer may be written as 12.0 or 1.2e+01.
    """

    def __init__(self, dtype: np.dtype[np.generic], delimiter: str) -> None:
        self._dtype, self._delimiter = dtype, delimiter
        self.hexadecimal: bool | None = None
        self.mark: str | None = None
        self._mark_is_decimal = self._some_lack_mark = False
        self._doubtful: tuple[int, str] | None = None

    def read(self, batch: Sequence[Cells]) -> Array:
        cells = list(chain.from_iterable(row for _, _, row in batch))
        try:
            values = self._values(cells)
        except (ValueError, ArithmeticError):
            self._name_the_culprit(batch)
            raise
        self._weigh_mark(batch, cells)
        return values

    def finish(self) -> None:
        """Refuses a file in which nothing tells whether 1,234 is above a thousand or below two."""
        if self._doubtful and not self._mark_is_decimal and (self._some_lack_mark or self._delimiter != ";"):
            line, cell = self._doubtful
            raise InputError(
                f"line {line}: found {cell!r}, whose {self.mark!r} may mark decimals or thousands; expected "
                "decimal points, with commas between the values and no marks for thousands"
            )

    def _values(self, cells: list[str]) -> Array:
        text = "\0".join(cells)
        if self.hexadecimal is None and cells:
            self.hexadecimal = cells[0].strip().lower().startswith("0x")
        if self.mark is None and (mark := re.search("[.,]", text)):
            self.mark = mark[0]
        # Python reads 1_000 as a number.
        if "_" in text or ("," in text and self.mark == ".") or ("." in text and self.mark == ","):
            raise ValueError(text)
        if self.mark == "," or _MINUS in text:
            cells = [cell.replace(",", ".").replace(_MINUS, "-") for cell in cells]
        if self._dtype.kind in "fc":
            with np.errstate(over="raise"):
                return np.array(cells, np.float64).astype(self._dtype)
        if self.hexadecimal:
            if text.lower().count("0x") != len(cells):
                raise ValueError(text)
            patterns = np.array([int(cell, 16) for cell in cells], np.int64 if self._dtype.itemsize < 8 else np.uint64)
            unsigned = np.dtype(bool if self._dtype.kind == "b" else f"u{self._dtype.itemsize}")
            return _narrow(patterns, unsigned).view(self._dtype)
        if self._dtype.kind == "b":
            cells = [_TRUTHS.get(cell.strip().lower(), cell) for cell in cells]
        try:
            return _narrow(np.array(cells, np.int64), self._dtype)
        except ValueError:
            reals = np.array(cells, np.float64)
        if np.abs(reals).max() >= 2**53:  # A float64 would round these.
            reals = np.array([Decimal(cell) for cell in cells])
        return _narrow(reals, self._dtype)

    def _name_the_culprit(self, batch: Sequence[Cells]) -> None:
        for line, before, row in batch:
            for position, cell in enumerate(row, before + 1):
                try:
                    self._values([cell])
                except (ValueError, ArithmeticError) as error:
                    found = repr(cell[:40]) if cell.strip() else "an empty cell"
                    expected = self._expectation(cell, error)
                    raise CellError(f"line {line}, value {position}: found {found}; expected {expected}") from None

    def _expectation(self, cell: str, error: Exception) -> str:
        if _GROUPS_THOUSANDS.fullmatch(cell) and not re.fullmatch(r"[^.,'\s]*\.\d*", cell.strip()):
            return "a number without marks between its thousands"
        if isinstance(error, ArithmeticError):
            if self._dtype.kind in "iu" and re.search(r"[.,]\d*[1-9]\d*\s*$|e-", cell):
                return f"a whole number for {self._dtype} (real values need --quantize)"
            may_be_pixel = self._dtype == np.int8 and re.fullmatch(r"\s*[12]\d\d\s*", cell)
            return f"a value in {self._dtype}'s range" + (" (pixels need --mean and --std)" if may_be_pixel else "")
        if self.hexadecimal:
            return "a decimal number" if self._dtype.kind in "fc" else "a hexadecimal number, as the file's first is"
        if is_number(cell) and re.search("[.,]", cell):
            return f"a number with {self.mark!r} as its decimal mark, as the file's first has, and no other mark"
        return "a number"

    def _weigh_mark(self, batch: Sequence[Cells], cells: list[str]) -> None:
        # Where semicolons separate values, a point may well stand between thousands.
        if self._mark_is_decimal or (self.mark != "," and self._delimiter != ";"):
            return
        marked = [cell for cell in cells if self.mark in cell] if self.mark else []
        self._some_lack_mark |= len(marked) < len(cells)
        self._mark_is_decimal = not all(map(_MAY_GROUP_THOUSANDS.fullmatch, marked))
        if marked and not self._doubtful:
            self._doubtful = next(line for line, _, row in batch if marked[0] in row), marked[0]


def _narrow(values: Array, dtype: np.dtype[np.generic]) -> Array:
    with np.errstate(invalid="ignore"):
        narrowed = values.astype(dtype)
    if (narrowed != values).any():
        raise OverflowError
    return narrowed
