"""Dates, with or without a time of day and a zone."""

import datetime as dt
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa

from automl_core.parsing.cells import SAMPLE_ROWS, Cells, Converted
from automl_core.parsing.columns.base import Reading
from automl_core.parsing.columns.scalar import ScalarColumn, is_parsed_by
from automl_core.parsing.dates import (
    CALENDAR_PARTS,
    EPOCH,
    SECONDS_A_DAY,
    Day,
    Moment,
    calendar_parts,
    count_days,
    moment,
    zone_of,
)
from automl_core.parsing.spelling import Spelling, order_evidence
from automl_core.parsing.text import lower_name

DEFAULT_FIRST_YEAR = 1960
_YEAR_AND_MONTH = re.compile(r"\d{6}")


@dataclass(kw_only=True)
class DateColumn(ScalarColumn):
    """Dates become seconds since 1970: in UTC with a `zone`, and otherwise as written.

    >>> DateColumn("sold", dayfirst=True, first_year=1930).read(Cells(pd.Series(["02/01/70 00:01"])))
    array([86460.])
    """

    kind: str = "date"  # or "calendar", which has no number for the year
    dayfirst: bool | None = None
    first_year: int = DEFAULT_FIRST_YEAR  # a two-digit year lies in the hundred years from this one
    zone: Any = None  # a cell with no zone of its own is in this one
    compact_months: bool = False  # whether 200501 is a month

    @classmethod
    def matches(cls, cells: Cells) -> bool:
        if cells.iso_dates is not None:
            return bool(cells.sample)
        if all(map(_is_year_range, cells.sample)) and len(cells.words) > 1:
            return False
        return is_parsed_by(cells, moment, lambda parts: parts is not None and parts.day.is_evident)

    @classmethod
    def fit(cls, cells: Cells, explicit: Spelling, fallback: Spelling) -> Reading:
        column = cls(cells.name, dayfirst=explicit.dayfirst)
        if column.dayfirst is None and not cells.is_typed:
            evidence = order_evidence(cells)
            column.dayfirst = evidence.leader() if evidence.votes else fallback.dayfirst
        source = cells
        if (stamps := column._convert_typed(cells)) is not None:  # their range shows the century and the zone
            known = pd.DatetimeIndex(_get_series(cells)).dropna()
            if len(known):
                known = pd.date_range(known.min(), known.max(), periods=SAMPLE_ROWS if known.tz else 2)
            source = Cells(pd.Series(known))
        else:
            column.units = column._find_units(cells)
        moments = list(filter(None, source.map_distinct(moment)))
        column.compact_months = not moments and stamps is None
        column.first_year = _infer_first_year({parts.day for parts in moments})
        column.zone = column._infer_zone([parts for parts in moments if parts.offset is not None], source)
        return column._parse_training_rows(cells)

    def _infer_zone(self, moments: list[Moment], cells: Cells) -> str | int | None:
        """The zone that the cells name; or else one that has all their offsets; or else the commonest offset."""
        if not moments:
            return None
        zones = {getattr(cell, "tzinfo", None) for cell in cells.distinct[1]}
        names = sorted(filter(None, (getattr(zone, "key", None) or getattr(zone, "zone", None) for zone in zones)))
        counts = Counter(parts.offset for parts in moments)
        if names or len(counts) > 1:
            in_utc = replace(self, zone=0)
            instants = [
                (in_utc._to_seconds(parts), parts.offset)
                for parts in sorted(moments)[:: len(moments) // SAMPLE_ROWS + 1]
            ]
            for name in [*names, *sorted(available_timezones())]:
                if all(seconds is None or _get_offset(seconds, name) == offset for seconds, offset in instants):
                    return name
        return max(counts, key=lambda offset: (counts[offset], offset))

    def convert(self, cells: Cells) -> Converted:
        stamps = self._convert_typed(cells)
        if stamps is None:
            return cells.convert(self._parse_cell, moment)
        return Converted((stamps.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"))

    def _convert_typed(self, cells: Cells) -> np.ndarray | None:
        series = _get_series(cells)
        if isinstance(series.dtype, pd.DatetimeTZDtype):
            return (series.array.tz_localize(None) if self.zone is None else series.array.tz_convert(None)).to_numpy()
        return series.to_numpy() if series.dtype.kind == "M" and self.zone is None else None

    def _parse_cell(self, cell: Any, parts: Moment | None) -> float | None:
        if parts is None and self.compact_months and _YEAR_AND_MONTH.fullmatch(lower_name(cell)):
            parts = moment(f"{lower_name(cell)}01")
        if parts is None:
            return None if lower_name(cell) else np.nan
        return self._to_seconds(parts)

    def _to_seconds(self, parts: Moment) -> float | None:
        days = count_days(parts.day, self.dayfirst, self.first_year)
        if days is None or parts.seconds > SECONDS_A_DAY:
            return None
        local = days * SECONDS_A_DAY + parts.seconds
        if self.zone is None:
            return local
        if parts.offset is not None:
            return local - parts.offset
        return (EPOCH + dt.timedelta(seconds=local)).replace(tzinfo=zone_of(self.zone)).timestamp()

    def to_timestamps(self, seconds: np.ndarray) -> Any:
        """An array of datetimes, in the zone if there is one."""
        stamps = np.round(seconds * 1e6).astype("timedelta64[us]") + np.datetime64(0, "us")
        return stamps if self.zone is None else pd.DatetimeIndex(stamps, tz="UTC").tz_convert(zone_of(self.zone)).array

    def to_array(self, parsed: np.ndarray) -> np.ndarray:
        """Local times, as datetime64."""
        stamps = self.to_timestamps(parsed)
        return stamps if self.zone is None else stamps.tz_localize(None).to_numpy()

    @property
    def number_names(self) -> list[str]:
        parts = ("year", *CALENDAR_PARTS) if self.kind == "date" else CALENDAR_PARTS
        return [f"{self.name} ({part})" for part in parts]

    def compute_numbers(self, parsed: np.ndarray) -> list[np.ndarray]:
        parts = calendar_parts(self.to_array(parsed))
        return parts if self.kind == "date" else parts[1:]

    @property
    def _noun(self) -> str:
        return "date"


def _get_series(cells: Cells) -> pd.Series:
    if cells.iso_dates is not None:
        return cells.iso_dates
    is_arrow_date = isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.kind == "M"
    return pa.array(cells.series).to_pandas(date_as_object=False) if is_arrow_date else cells.series


def _get_offset(seconds: float, zone: str) -> float | None:
    offset = dt.datetime.fromtimestamp(seconds, zone_of(zone)).utcoffset()
    return None if offset is None else offset.total_seconds()


def _infer_first_year(days: set[Day]) -> int:
    """The first of the hundred years around the training rows. It puts no two-digit year of theirs in the future."""
    full_years = {day.year for day in days if not day.has_short_year}
    short_years = {day.year for day in days if day.has_short_year}
    last_year = max(full_years | {dt.date.today().year})
    if full_years:
        first_year = max((min(full_years) + max(full_years)) // 2 - 50, max(full_years) - 99)
        if all(first_year + (year - first_year) % 100 <= last_year for year in short_years):
            return first_year
    if not short_years:
        return DEFAULT_FIRST_YEAR
    # Consecutive years that would run into the future all belong to the century before.
    while len(short_years) < 100 and {last_year % 100, (last_year + 1) % 100} <= short_years:
        last_year -= 1
    years = [last_year - (last_year - year) % 100 for year in short_years]
    return max((min(years) + max(years)) // 2 - 49, max(years) - 99)


def _is_year_range(cell: Any) -> bool:
    """As the season 2001-02 is, which could also be a month."""
    match = re.fullmatch(r"(\d{4})[/-](\d\d)", lower_name(cell))
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])
