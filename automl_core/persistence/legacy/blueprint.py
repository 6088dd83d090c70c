"""The refit specification of a model of format 2."""

from typing import Any

from automl_core.model.decision import Correction
from automl_core.persistence.stored_types import resolve_stored_type


def migrate_blueprint(state: dict[str, Any]) -> tuple[type, dict[str, Any]]:
    """Format 2 did not record whether the user fixed the threshold or gave a function, so the values must show it."""
    options, decision = dict(state["options"]), state["decision"]
    if decision.threshold not in (None, 0.5) and decision.threshold == round(decision.threshold, 4):
        options["threshold"] = decision.threshold  # a tuned one has all its digits
    corrections = {state["correction"], *(member.correction for member in state["members"])}
    is_adjusted = corrections != {Correction()} or decision.threshold is not None or decision.boost is not None
    return resolve_stored_type("automl_core.choice.refit", "RefitSpec").cls, state | {
        "options": options,
        "target_column": None,
        "positive_index": decision.positive,
        "is_blend": len(state["members"]) > 1,
        "has_metric": "metric" in options or not is_adjusted,
    }


def migrate_ingredient(state: dict[str, Any]) -> tuple[type, dict[str, Any]]:
    """In format 2, a booster's penalties were tuned on the standardized target."""
    if state["family"] in ("lightgbm", "xgboost", "catboost"):
        state = state | {"params": state["params"] | {"standardize": True}}
    return resolve_stored_type("automl_core.choice.refit", "MemberSpec").cls, state
