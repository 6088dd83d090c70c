"""The grammar of dates and times as people write them, and the calendar."""

import datetime as dt
import re
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from automl_core.parsing.cells import MisfitError
from automl_core.parsing.text import lower_name

SECONDS_A_DAY = 86_400
DAYS_A_YEAR = 365.2425
EPOCH = dt.datetime(1970, 1, 1)
CALENDAR_PARTS = ("month", "day", "dayofweek", "dayofyear", "hour")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
CACHED_TEXTS = 2**17  # timestamps seldom repeat, but their days do, and so do the 86,400 seconds of a day
PLAUSIBLE_YEARS = range(1500, 2200)  # outside them, 3456-01 is more likely a part number

_WEEKDAY = re.compile(r"^(mon|tues?|wed|weds|wednes|thu|thurs?|fri|sat|satur|sun)(day)?\.?,? ")
_MONTH = (
    r"(?P<month>jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|jun[ei]?|jul[yi]?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<year>\d{4})[/.年-](?P<month>\d\d?)[/.月-](?P<day>\d\d?)日?",
        rf"(?P<first>\d\d?)[/-](?P<second>\d\d?)[/-]{_YEAR}",
        r"(?P<first>\d\d?)\. ?(?P<second>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<first>\d\d)\.(?P<second>\d\d)\.(?P<year>\d\d)",  # 1.2.10 is a version
        rf"{_DAY}[ /-]?{_MONTH},?[ /-]?{_YEAR}",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
        rf"{_MONTH}(?P<separator>[ -]){_YEAR}",
        r"(?P<year>\d{4})(?:[/-](?P<month>\d\d)|[ -]?q(?P<quarter>[1-4]))",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_CLOCK = re.compile(
    r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?: ?([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)?(?: ?([+-])(\d\d):?(\d\d)?)?(?: [a-z]{3,4})?"  # a name such as CST fits several zones
)
_DAY_AND_CLOCK = re.compile(r"(.{6,}?)[ t:_-](\d\d?:\d\d.*)")


class Day(NamedTuple):
    """A day as it is written. `two_ways` means that its month and day may be the other way round."""

    year: int
    month: int
    day: int
    two_ways: bool
    has_short_year: bool = False
    is_evident: bool = True  # false where it may be something else: 20050131, 3456-01, or Mar 01

    def orders(self) -> list[bool]:
        """The values of `dayfirst` under which a day that is written in figures has a month."""
        return [dayfirst for dayfirst, month in ((False, self.month), (True, self.day)) if 1 <= month <= 12]


class Moment(NamedTuple):
    day: Day
    seconds: float  # since midnight
    offset: int | None  # seconds ahead of UTC


@lru_cache(CACHED_TEXTS)
def _day(text: str) -> Day | None:
    text = _WEEKDAY.sub("", text.removesuffix(" at").removesuffix(","))
    match = next(filter(None, (form.fullmatch(text) for form in _DAY_FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    year = int(parts["year"])
    is_short = len(parts["year"]) == 2
    if "first" in parts:
        day = Day(year, int(parts["first"]), int(parts["second"]), two_ways=True, has_short_year=is_short)
        return day if day.orders() and max(day.month, day.day) <= 31 else None
    if parts.get("quarter"):
        month = 3 * int(parts["quarter"]) - 2
    else:
        month = int(parts["month"]) if parts["month"].isdigit() else MONTHS.index(parts["month"][:3]) + 1
    is_evident = "day" in parts or (parts["separator"] == "-" if is_short else year in PLAUSIBLE_YEARS)
    day = Day(year, month, int(parts.get("day", 1)), False, is_short, is_evident and not text.isdigit())
    return day if 1 <= month <= 12 else None


@lru_cache(CACHED_TEXTS)
def parse_clock(text: str) -> tuple[float, int | None] | None:
    """Seconds since midnight, and the offset from UTC if one is written."""
    match = _CLOCK.fullmatch(text)
    if match is None:
        return None
    hour, minute, second, half, utc, sign, offset_hours, offset_minutes = match.groups("")
    hours = int(hour) % 12 + (12 if half == "p" else 0) if half else int(hour)
    seconds = hours * 3600 + int(minute) * 60 + float(second.replace(",", ".") or 0)
    if not sign:
        return seconds, 0 if utc else None
    offset = int(offset_hours) * 3600 + int(offset_minutes or 0) * 60
    return seconds, -offset if sign == "-" else offset


def moment(cell: Any) -> Moment | None:
    """The parts of a date or of its text, or None if it is neither."""
    if isinstance(cell, np.datetime64):
        cell = pd.Timestamp(cell)
    if isinstance(cell, dt.datetime):
        offset = cell.utcoffset()
        seconds = cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6
        day = Day(cell.year, cell.month, cell.day, two_ways=False)
        return Moment(day, seconds, None if offset is None else int(offset.total_seconds()))
    text = lower_name(cell)
    both = _DAY_AND_CLOCK.fullmatch(text)
    written = _day(both[1] if both else text)
    clock = parse_clock(both[2]) if both else (0.0, None)
    if written is None or clock is None:
        return None
    return Moment(written._replace(is_evident=True) if both and not written.is_evident else written, *clock)


def zone_of(zone: Any) -> dt.tzinfo:
    """A zone from its name, or from its seconds ahead of UTC."""
    if isinstance(zone, int):
        return dt.timezone(dt.timedelta(seconds=zone))
    return ZoneInfo(zone) if isinstance(zone, str) else zone


@lru_cache(CACHED_TEXTS)
def count_days(written: Day, dayfirst: bool | None, first_year: int) -> int | None:
    """Days since 1970, or None if the calendar has no such day."""
    year, month, day, two_ways, has_short_year, _ = written
    if two_ways and month != day:
        orders = written.orders()
        if dayfirst is None and len(orders) == 2:
            raise MisfitError(
                "may start with the day or the month. "
                "Set dayfirst to true or false; or, if these are no dates, set the column's kind in types."
            )
        if dayfirst is not None and dayfirst not in orders:
            first = "day" if dayfirst else "month"
            raise MisfitError(f"does not start with the {first}. Write it as in 2024-01-31, or set dayfirst.")
        if dayfirst or orders == [True]:
            month, day = day, month
    if has_short_year:
        year = first_year + (year - first_year) % 100
    try:
        return dt.date(year, month, day).toordinal() - EPOCH.toordinal()
    except ValueError:
        return None


def calendar_parts(stamps: np.ndarray) -> list[np.ndarray]:
    """The place in time, in years, and then each of CALENDAR_PARTS."""
    one_day = np.timedelta64(1, "D")
    days, months, years = (stamps.astype(f"datetime64[{unit}]") for unit in "DMY")
    epoch = np.datetime64(0, "D")
    hours, minutes = np.divmod((stamps.astype("datetime64[m]") - days) / np.timedelta64(1, "m"), 60)
    return [
        1970 + (stamps - epoch) / one_day / DAYS_A_YEAR,
        (months - years) / np.timedelta64(1, "M") + 1,
        (days - months) / one_day + 1,
        ((days - epoch) / one_day + EPOCH.weekday()) % 7,
        (days - years) / one_day + 1,
        hours + minutes / 60,
    ]
