"""Deciding what to try: Optuna's studies, trials, pruning, and how the budget is shared."""
