"""How a table is split and a system is scored. Imports nothing that a peer's environment lacks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GroupShuffleSplit, train_test_split

METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}


@dataclass(frozen=True)
class Table:
    name: str
    task: str
    target: str
    use: str  # tune or check in the suite; time, groups, messy or text among the field tables
    path: Path
    time: str | None = None
    groups: str | None = None

    def split(self, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Two thirds to train on, and a third to test. Under `time` the test rows are the latest, whatever the seed."""
        frame = pd.read_csv(self.path, parse_dates=[self.time] if self.time else None)
        if self.time:
            is_later = frame[self.time] >= frame[self.time].sort_values().iloc[len(frame) * 2 // 3]
            return frame[~is_later], frame[is_later]
        if self.groups:
            splitter = GroupShuffleSplit(1, test_size=1 / 3, random_state=seed)
            train, test = next(splitter.split(frame, groups=frame[self.groups]))
            return frame.iloc[train], frame.iloc[test]
        strata = None if self.task == "regression" else frame[self.target]
        return train_test_split(frame, test_size=1 / 3, random_state=seed, stratify=strata)


def read_tables(folder: Path) -> dict[str, Table]:
    """The tables that the folder's index.csv lists, by name."""
    tables = {}
    for row in pd.read_csv(folder / "index.csv").rename(columns={"kind": "use"}).to_dict("records"):
        structure = {key: row[key] for key in ("time", "groups") if isinstance(row.get(key), str)}
        path = next(folder.glob(f"{row['name']}.csv*"))
        tables[row["name"]] = Table(row["name"], row["task"], row["target"], row["use"], path, **structure)
    return tables


def loss(task: str, truth: np.ndarray, prediction: np.ndarray) -> float:
    """1 - AUC, log loss or RMSE. A class is given as its column in `prediction`."""
    if task == "binary":
        return 1 - roc_auc_score(truth, prediction[:, 1])
    if task == "multiclass":
        return log_loss(
            truth, prediction / prediction.sum(axis=1, keepdims=True), labels=np.arange(prediction.shape[1])
        )
    return root_mean_squared_error(truth, prediction)
