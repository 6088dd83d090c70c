"""Questions about a model: its test scores, what it relies on, and where it errs."""
