"""Starting a run, or opening one that has ended. `flow.py` holds the steps."""
