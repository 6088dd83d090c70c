"""An observer: a line in a file for each trial."""

import os
from pathlib import Path

from automl_core.api import Candidate, Observer


class TrialLog(Observer):
    name = "trial_log"
    description = "appends each trial to the file that AUTOML_TRIAL_LOG names"

    def trial_finished(self, candidate: Candidate) -> None:
        if path := os.environ.get("AUTOML_TRIAL_LOG"):
            with Path(path).open("a", encoding="utf-8") as log:
                print(candidate.candidate, candidate.score, file=log)
