"""Numbers and booleans."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from automl_core.errors import AutoMLError, listed
from automl_core.parsing.cells import NUMBER_TYPES, Cells, Converted, MisfitError, cast
from automl_core.parsing.columns.base import Reading
from automl_core.parsing.columns.scalar import (
    MAX_FEW_VALUES,
    MIN_VALID_FRACTION,
    ScalarColumn,
    has_few_words,
    is_ruled_out,
)
from automl_core.parsing.spelling import Spelling, decimal_evidence, evident_decimal
from automl_core.parsing.text import TRUTH_WORDS, level_name, lower_name
from automl_core.parsing.values import CURRENCY, MAGNITUDES, THOUSANDS, Quantity, quantity

PERCENT_MARGIN = 1.1  # how far a fraction may exceed the training rows', and not be taken for a percentage
MAX_ROUND_VERSIONS = 100  # with more, all ending in 0 or 5, 1.5 beside 1.50 is one amount typed in two ways
MAX_TYPO_FRACTION = 0.01  # of the rows: more that end in various capitals are codes
UNIT_LETTERS = frozenset({"", "m", "b", "t", "T", "mm", "mn"})  # they may be metres, bits, tonnes or minutes
_LEADING_ZERO = re.compile(r"0\d+")
_VERSION = re.compile(r"\d+(\.(0|[1-9]\d*))?")
_DECIMAL = re.compile(r"\d+(\.\d+)?")
_THOUSANDS_COMMA = re.compile(r"\d,\d{3}(?!\d)")
_THOUSANDS_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_BELOW_THOUSAND = re.compile(r"-?\d{1,3}")


@dataclass(kw_only=True)
class NumberColumn(ScalarColumn):
    """With no `decimal`, a cell must be unambiguous, or have a point alone.

    >>> import pandas as pd
    >>> NumberColumn("weight", decimal=",", units=("kg",)).read(Cells(pd.Series(["1.234,5 kg"])))
    array([1234.5])
    """

    kind: str = "number"
    decimal: str | None = None
    scaled: bool = False  # whether a suffix such as K or M is a magnitude, and not a unit
    whole: bool = False  # whether 1.234 is ambiguous too, as the column holds integers in the thousands
    largest: float = 0.0  # in training

    @classmethod
    def matches(cls, cells: Cells) -> bool:
        if cells.plain_numbers is None and is_ruled_out(cells, quantity):
            return False
        if any(_LEADING_ZERO.fullmatch(level_name(shape)) for shape in cells.shape_counts):  # such as a postcode
            return False
        column = cls(cells.name, scaled=_has_magnitudes(cells))
        shapes = cells.shapes
        values = {shape for shape in shapes.values if column.parse_unit(shape) is not None}
        words = {shape for shape in shapes.values if shape not in values and lower_name(shape)}
        if not values or column._has_code_suffixes(cells) or _has_versions(cells):
            return False
        return not words or has_few_words(
            cells, shapes.map_values(values.__contains__), shapes.map_values(words.__contains__)
        )

    def _count_units(self, cells: Cells) -> Counter[str]:
        counts: Counter[str] = Counter()
        for shape, count in cells.shape_counts.items():
            if (unit := self.parse_unit(shape)) is not None:
                counts[unit] += count
        return counts

    def _has_code_suffixes(self, cells: Cells) -> bool:
        """Whether the letters after the digits make categories, as in the seats 12A and 12B."""
        counts = self._count_units(cells)
        if len(counts.keys() - {""}) < 2:
            return False
        if not cells.has_more_distinct(MAX_FEW_VALUES):
            return True
        suffixes = [unit for unit in counts if not CURRENCY.fullmatch(unit)]
        letter_counts = [counts[unit] for unit in suffixes if len(unit) == 1 and unit.isupper()]
        if len(letter_counts) > 1 and sum(letter_counts) > MAX_TYPO_FRACTION * counts.total():
            return True
        return len(suffixes) > MAX_FEW_VALUES and max(counts.values()) < MIN_VALID_FRACTION * counts.total()

    @classmethod
    def fit(cls, cells: Cells, explicit: Spelling, fallback: Spelling) -> Reading:
        column = cls(cells.name, decimal=explicit.decimal)
        if not cells.is_typed:
            column = column._learn_format(cells, fallback)
        reading = column._parse_training_rows(cells)
        finite = np.abs(reading.parsed[np.isfinite(reading.parsed)])
        largest = float(finite.max(initial=0))
        whole = largest >= 1000 and bool((finite == np.round(finite)).all()) and not _has_mark(cells, ".")
        largest *= PERCENT_MARGIN if "%" in column.units else 1
        return replace(reading, column=replace(reading.column, whole=whole, largest=largest))  # type: ignore[call-arg]

    def _learn_format(self, cells: Cells, fallback: Spelling) -> NumberColumn:
        evidence = decimal_evidence(cells)
        mark = self.decimal or evident_decimal(evidence) or fallback.decimal
        is_ambiguous = mark is None and not evidence.votes and _may_be_dotted_thousands(cells)
        if self.decimal is None and not _depends_on_mark(cells, mark):
            mark = None
        column = replace(self, decimal=mark, scaled=_has_magnitudes(cells), whole=is_ambiguous, largest=1.0)
        counts = column._count_units(cells)
        is_percent = counts.keys() <= {"", "%"} and counts["%"] > counts[""]  # a bare number is then ambiguous
        return replace(column, units=("%",) if is_percent else column._find_units(cells))

    def check_uniform(self, cells: Cells) -> None:
        super().check_uniform(cells)
        if len(units := [unit for unit in self.units if unit]) > 1:
            raise AutoMLError(f"Column {self.name!r} mixes the units {listed(units)}. Convert its values to one unit.")

    def convert(self, cells: Cells) -> Converted:
        numbers = None if self.units == ("%",) else self._convert_plain(cells)
        if numbers is not None:
            return Converted(numbers)
        numbers = None if cells.text is None else self._convert_regular(cells.text)
        if numbers is None:
            return self._convert_each(cells)
        rows = np.flatnonzero(np.isnan(numbers))
        numbers[rows], word_rows = self._convert_each(cells.take(rows))
        return Converted(numbers, rows[word_rows])

    def _convert_each(self, cells: Cells) -> Converted:
        if self.units == ("",):  # a spreadsheet may show the plain amounts of training with their one currency
            currencies = {parts.currency for parts in cells.map_distinct(_parse_quantity) if parts} - {""}
            if len(currencies) > 1:
                raise AutoMLError(
                    f"Column {self.name!r} mixes the currencies {listed(sorted(currencies))}, and its training rows "
                    "named none. Convert its values to the currency of those rows."
                )
        return cells.convert(self._parse_cell, _parse_quantity)

    def _convert_plain(self, cells: Cells) -> np.ndarray | None:
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            return np.asarray(cells.series.values, dtype=float)
        if cells.dtype.kind in "biuf":
            return cells.series.to_numpy(float, na_value=np.nan)
        point_is_decimal = self.decimal == "." or (self.decimal is None and not self.whole)
        return cells.plain_numbers if point_is_decimal or not cells.holds(".") else None

    def _convert_regular(self, text: pa.Array) -> np.ndarray | None:
        """The cells in the column's usual format, as in -$1,234.50 or 2,5 kg, all at once. The others are NaN."""
        unit = max(self.units)
        mark = self.decimal or "."
        if re.search(r"[\d.]", unit) or (self.whole and self.decimal is None):
            return None
        whole_part = rf"(\d+|[1-9]\d?\d?([{THOUSANDS[mark]}]\d{{3}})+)" if self.decimal else r"\d+"
        number = rf"{whole_part}([{mark}]\d+)?"
        pattern = rf"{number} ?{re.escape(unit)}" if unit else rf"{number}([eE][+-]?\d+)?"
        if CURRENCY.fullmatch(unit):
            pattern = rf"(?i:{pattern}|{re.escape(unit)} ?{number})"
        text = pc.if_else(pc.match_substring_regex(text, rf"^-?{pattern}$"), text, None)
        if unit:
            text = pc.replace_substring(pc.replace_substring(pc.utf8_lower(text), unit.lower(), ""), " ", "")
        numbers = cast(pc.replace_substring(pc.replace_substring(text, THOUSANDS[mark], ""), mark, "."), pa.float64())
        return None if numbers is None else numbers * (0.01 if unit == "%" else 1.0)

    def _parse_cell(self, cell: Any, parts: Quantity | None) -> float | None:
        """NaN for a missing value, and None for a word."""
        if parts is None:
            if isinstance(cell, NUMBER_TYPES):
                return self._check_bare(float(cell), may_be_fraction=isinstance(cell, float))
            return TRUTH_WORDS.get(word) if (word := lower_name(cell)) else np.nan
        unit, exponent = self._split_suffix(parts)
        number = self._apply_mark(parts)
        if number is None or (unit and unit not in self.units and not self._accept_new_unit(unit)):
            return None
        if unit == "%":
            return number * 0.01
        if exponent:
            return float(Decimal(repr(number)).scaleb(exponent))  # 1.1 * 1e6 is not 1100000
        return self._check_bare(number, may_be_fraction=False)

    def parse_unit(self, text: str) -> str | None:
        parts = _parse_quantity(text)
        return self._split_suffix(parts)[0] if parts and parts.readings() else None

    def format_cell(self, number: float, unit: str) -> str:
        """Text that parses to this number in this unit."""
        digits = np.format_float_positional(abs(number) * (100 if unit == "%" else 1), trim="-")
        digits += "0" if _THOUSANDS_POINT.fullmatch(digits) else ""
        currency = match[0] if (match := CURRENCY.match(unit)) and not unit.isalpha() else ""
        sign = "-" if number < 0 else ""
        return f"{sign}{currency}{digits.replace('.', self.decimal or '.')} {unit.removeprefix(currency)}".strip()

    def _split_suffix(self, parts: Quantity) -> tuple[str, int]:
        """The unit, and the power of ten."""
        exponent = MAGNITUDES.get(parts.suffix.lower(), 0) if self.scaled else 0
        return parts.currency if exponent else parts.unit, exponent

    def _accept_new_unit(self, unit: str) -> bool:
        """Among mixed units, it is a new level."""
        if len(self.units) > 1 or (self.units == ("",) and CURRENCY.fullmatch(unit)):
            return True
        expected = f"in {self.units[0]}" if self.units[0] else "without a unit"
        raise MisfitError(f"is not a number {expected}, as in the training rows. Convert that value.")

    def _check_bare(self, number: float, may_be_fraction: bool) -> float:
        """A spreadsheet stores 5% as 0.05. Any other number without its percent sign could be 100 times off."""
        if self.units == ("%",) and number and not (may_be_fraction and abs(number) <= self.largest):
            raise MisfitError("has no percent sign, where the training rows had one. Write it as they did, as in 5%.")
        return number

    def _apply_mark(self, parts: Quantity) -> float | None:
        if self.decimal and (number := parts.under(self.decimal)) is not None:
            return number
        readings = parts.readings()
        if self.decimal and readings:
            raise MisfitError(f"does not fit the decimal mark {self.decimal!r}. Correct that value, or set decimal.")
        if len({*readings.values()}) == 2 and ("," in parts.digits or self.whole):
            raise MisfitError("may have a decimal mark or a mark of thousands. Set decimal to ',' or '.'.")
        return readings.get(".", readings.get(","))


@dataclass(kw_only=True)
class BooleanColumn(NumberColumn):
    kind: str = "boolean"

    @classmethod
    def matches(cls, cells: Cells) -> bool:
        if any(lower_name(cell) not in ("", *TRUTH_WORDS) for cell in cells.sample):
            return False
        words = set(map(lower_name, cells.distinct[1])) - {""}
        return bool(words) and words <= TRUTH_WORDS.keys()


def _parse_quantity(cell: Any) -> Quantity | None:
    return quantity(level_name(cell)) if isinstance(cell, str) else None


def _has_magnitudes(cells: Cells) -> bool:
    """Whether all suffixes are magnitudes: beside a currency, or of several sizes. 300K alone may be in kelvin."""
    quantities = [parts for shape in cells.shape_counts if (parts := _parse_quantity(shape))]
    suffixes = {parts.suffix for parts in quantities}
    exponents = {MAGNITUDES.get(suffix.lower()) if suffix else 0 for suffix in suffixes}
    has_currency = any(parts.currency for parts in quantities)
    return has_currency or (None not in exponents and len(exponents) > 1 and not suffixes <= UNIT_LETTERS)


def _has_versions(cells: Cells) -> bool:
    """Whether the column holds pairs such as 1.1 and 1.10, which as numbers would be one."""
    shapes = [shape for shape in map(level_name, cells.shape_counts) if shape[:1].isdigit()]
    pattern = _VERSION if cells.has_more_distinct(MAX_FEW_VALUES) else _DECIMAL
    if not all(map(pattern.fullmatch, shapes)) or not any(len(shape.partition(".")[2]) > 1 for shape in shapes):
        return False  # amounts with two decimals include some such as 1.05
    versions = set(map(level_name, cells.distinct[1]))
    minors = {text.partition(".")[2] for text in versions}
    if len(versions) > MAX_ROUND_VERSIONS and all(len(minor) < 2 or minor[-1] in "05" for minor in minors):
        return False
    return any("." in text and text.endswith("0") and text[:-1] in versions for text in versions)


def _has_mark(cells: Cells, mark: str) -> bool:
    return not cells.is_typed and any(mark in shape for shape in cells.shape_counts)


def _depends_on_mark(cells: Cells, mark: str | None) -> bool:
    """A column that any reader would parse in the same way is tied to no decimal mark."""
    if mark == ",":
        return _has_mark(cells, ",") or _has_mark(cells, ".")
    return any(map(_THOUSANDS_COMMA.search, cells.shape_counts))


def _may_be_dotted_thousands(cells: Cells) -> bool:
    """As in 740 and 3.927, where no other number has a point."""
    shapes = set(map(lower_name, cells.shape_counts)) - {""}
    dotted, small = set(filter(_THOUSANDS_POINT.fullmatch, shapes)), set(filter(_BELOW_THOUSAND.fullmatch, shapes))
    return bool(dotted and small) and dotted | small == shapes
