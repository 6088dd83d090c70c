"""Finding values that are sums of other values in their column, where chance would hardly make them so."""

import numpy as np

MAX_P_VALUE = 3e-5
MAX_PARTIAL_P_VALUE = 1e-8  # for subtotals that leave some rows out, since many such chains are tried
MAX_COMPLETE_P_VALUE = 2e-4  # for subtotals that cover all rows, which is a coincidence of its own
RELATIVE_TOLERANCE = 1e-4  # a total may be rounded to fewer digits than its terms
MAX_TERM_FRACTION = 0.05  # of a term; with a wider tolerance, some sum would match any value
MAX_LEVELS = 3  # of nested totals, each of which counts every row once
MAX_SKIPPED_ROWS = 2  # between two subtotals' groups: the totals of outer levels, or a group of one row
MAX_DECIMALS = 4
PERMUTED_VALUE_COUNT = 20_000


def are_totals(values: np.ndarray, is_total: np.ndarray, min_ratio: float) -> bool:
    """Whether the rows in `is_total`, in any order, add up to the other rows once for each level of totals.

    The match must be too exact for chance, or the largest total must exceed `min_ratio` times the largest term.
    """
    totals, terms = values[is_total], values[~is_total]
    if not 0 < 2 * len(totals) <= np.count_nonzero(terms) or not terms.sum():
        return False
    largest_term = np.abs(terms).max()
    level_count = np.clip(np.round(totals.sum() / terms.sum()), 1, min(len(totals), MAX_LEVELS))
    error = abs(totals.sum() / level_count - terms.sum())
    if error > min(_get_rounding_error(totals, len(terms)).max(), MAX_TERM_FRACTION * largest_term):
        return False
    step = np.gcd.reduce(np.round(terms * 10**MAX_DECIMALS).astype(np.int64)) / 10**MAX_DECIMALS
    ratio = np.abs(totals).max() / largest_term
    return ratio > min_ratio or (ratio > 1 and (2 * error + step) / abs(terms.sum()) / ratio < MAX_P_VALUE)


def find_adjacent_subtotal(values: np.ndarray) -> int | None:
    """A row that sums the rows next to it, where the following group of rows has such a subtotal too."""
    nonzero = np.flatnonzero(values)
    for rows in (nonzero, nonzero[::-1]):
        if len(rows) and (start := _find_chain_start(values[rows])) is not None:
            return int(rows[start])
    return None


def _find_chain_start(values: np.ndarray) -> int | None:
    """The first of consecutive subtotals above their rows. A permutation of `values` gives the chance of each."""
    starts, ends = _match_following_sums(values)
    successors = np.searchsorted(starts, ends)
    skipped = np.append(starts, np.inf)[successors] - ends
    if not (skipped <= MAX_SKIPPED_ROWS).any():
        return None
    permuted = np.random.default_rng(0).permutation(np.tile(values, -(-PERMUTED_VALUE_COUNT // len(values))))
    by_chance = np.sort(np.abs(permuted[_match_following_sums(permuted)[0]]))
    rates = (len(by_chance) - np.searchsorted(by_chance, np.abs(values[starts])) + 1) / len(permuted)
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    log_p_values = np.log(rates) / counts[codes[starts]]  # a repeated pattern, such as 3, 1, 2, counts once
    for link in np.flatnonzero(skipped <= MAX_SKIPPED_ROWS)[::-1]:
        log_p_values[link] += log_p_values[successors[link]] + np.log1p(2 * skipped[link])
        ends[link] = ends[successors[link]]
    is_first = starts <= MAX_SKIPPED_ROWS
    is_complete = is_first & (ends >= len(values) - 1)
    limits = np.where(is_complete, MAX_COMPLETE_P_VALUE, MAX_PARTIAL_P_VALUE / np.where(is_first, 1, len(values)))
    return next(iter(starts[log_p_values < np.log(limits)].tolist()), None)


def _match_following_sums(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row that equals the sum of two or more rows right below it, and the index after those rows."""
    sums = np.cumsum(values)
    order = np.argsort(sums, kind="stable")
    lasts = order[np.searchsorted((sums[order[1:]] + sums[order[:-1]]) / 2, sums + values)]  # of the nearest sum
    starts = np.flatnonzero(lasts >= np.arange(len(values)) + 2)
    lasts, totals = lasts[starts], values[starts]
    term_counts = lasts - starts
    tolerances = np.minimum(_get_rounding_error(totals, term_counts), MAX_TERM_FRACTION * np.abs(totals) / term_counts)
    is_sum = np.abs(sums[lasts] - sums[starts] - totals) <= tolerances
    return starts[is_sum], lasts[is_sum] + 1


def _get_rounding_error(totals: np.ndarray, term_counts: np.ndarray | int) -> np.ndarray:
    """How far each total may be from the sum of its terms, if all are rounded to its last decimal."""
    decimals = range(MAX_DECIMALS + 1)
    units = np.select([np.round(totals, count) == totals for count in decimals], [0.1**count for count in decimals])
    return np.maximum(units * np.sqrt(term_counts), RELATIVE_TOLERANCE * np.abs(totals))
