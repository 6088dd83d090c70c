"""A table with every kind of column, which is the same under every version of NumPy."""

import numpy as np
import pandas as pd

WORDS = np.array(["late", "kind", "broken", "cheap", "quick", "rude", "clean", "loud"])


def every_kind_of_column(task, rows=150, seed=0):
    """The target is `y`, and depends on most kinds, so that models make use of them."""
    random = np.random.RandomState(seed)  # a Generator's numbers may change between releases
    a, b = random.normal(size=(2, rows))
    level, shop, count, price = random.randint([40, 30, 7, 50], size=(rows, 4)).T
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.randint(900, size=rows), "D")
    words = random.choice(WORDS, (rows, 9))
    vectors = random.normal(size=(rows, 3))
    signal = 2 * a + a * b + level % 3 + shop % 2 + (words[:, 0] == "late") + days.month.to_numpy() / 6 + vectors[:, 0]
    signal += random.normal(size=rows)
    targets = {"binary": np.where(signal > 3, "yes", "no"), "multiclass": np.digitize(signal, [1.5, 4])}
    columns = {
        "a": a,
        "b": np.where(count == 3, np.nan, b),
        7: a > 0,
        ("band", 1): pd.cut(b, [-9, -1, 1, 9]),
        "count": pd.array(np.where(count, count, None), "Int64"),
        "level": [f"v{number}" for number in level],
        "shop": 1000 + shop,
        "price": [f"${number + 1},200.50" for number in price],
        "day": days.date,
        "moment": days.tz_localize("Europe/Paris"),
        "wait": days - days[0],
        "review": [" ".join(row) for row in words],
        "tags": [";".join(row[:2]) for row in words],
        "labels": words[:, :2].tolist(),
        "vector": list(vectors),
        "y": targets.get(task, signal + 20),
    }
    return pd.DataFrame(columns)
