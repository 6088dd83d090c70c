"""How a table writes numbers and dates: as the user says, or as its own cells show."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from automl_core.parsing.cells import Cells
from automl_core.parsing.dates import moment
from automl_core.parsing.text import level_name
from automl_core.parsing.values import MARKS, quantity

if TYPE_CHECKING:  # a served model does not import pydantic
    from automl_core.options import Options

SLIP_SHARE = 0.05  # of the unclear cells: fewer clear ones than this could be slips of the finger


@dataclass
class Evidence:
    """The cells that fit only one spelling, by that spelling, and the number that two spellings read differently."""

    votes: Counter[Any] = field(default_factory=Counter)
    unclear: int = 0

    def leader(self, slips: float = 0) -> Any:
        """The spelling with the most votes, if they are more than `slips`."""
        return next((spelling for spelling, votes in self.votes.most_common(1) if votes > slips), None)


def decimal_evidence(cells: Cells) -> Evidence:
    evidence = Evidence()
    for shape, count in () if cells.is_typed else cells.shape_counts.items():
        if parts := quantity(level_name(shape)):
            readings = parts.readings()
            if len(readings) == 1:
                is_no_slip = sum(map(parts.digits.count, MARKS)) > 1  # as in 1,234.5
                evidence.votes[next(iter(readings))] += len(cells) if is_no_slip else count
            elif len({*readings.values()}) == 2:
                evidence.unclear += count
    return evidence


def evident_decimal(evidence: Evidence) -> str | None:
    """One mistyped cell must not rescale the rest a thousandfold."""
    return evidence.leader(slips=max(SLIP_SHARE * evidence.unclear, 1) if evidence.unclear else 0)


def order_evidence(cells: Cells) -> Evidence:
    """For and against the day coming first."""
    evidence = Evidence()
    moments = () if cells.is_typed or cells.iso_dates is not None else cells.map_distinct(moment)
    for day, count in Counter(parts.day for parts in moments if parts).items():
        if day.two_ways and day.day != day.month:
            if len(orders := day.orders()) == 1:
                evidence.votes[orders[0]] += count
            else:
                evidence.unclear += count
    return evidence


@dataclass(frozen=True)
class Spelling:
    """The user's options, which hold for every column; or else what the columns that show a spelling agree on."""

    decimal: str | None = None
    dayfirst: bool | None = None

    @classmethod
    def of(cls, cells: dict[Any, Cells], kinds: dict[Any, str], options: Options) -> Spelling:
        marks = [evident_decimal(decimal_evidence(cells[name])) for name in kinds if kinds[name] == "number"]
        orders = [order_evidence(cells[name]).leader() for name in kinds if kinds[name] == "date"]
        return cls(options.decimal or _agreed(marks), _agreed(orders) if options.dayfirst is None else options.dayfirst)


def _agreed(spellings: list[Any]) -> Any:
    shown = set(spellings) - {None}
    return shown.pop() if len(shown) == 1 else None
