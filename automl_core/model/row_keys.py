"""One number for each row of a table of numbers, by which equal rows find each other."""

import numpy as np
import pandas as pd


def row_keys(numbers: np.ndarray) -> np.ndarray:
    """All gaps count as equal, and so do 0.0 and -0.0. Saved models depend on the exact values."""
    bits = np.nan_to_num(np.add(numbers, 0.0, dtype=float), nan=np.inf).view(np.uint64)
    by_column = bits + pd.util.hash_array(np.arange(bits.shape[1], dtype=np.uint64))
    return pd.util.hash_array(by_column.ravel()).reshape(bits.shape).sum(axis=1, dtype=np.uint64)
