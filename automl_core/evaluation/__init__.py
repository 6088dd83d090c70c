"""Scoring one candidate: the splits, one fit, growth in stages, and the baseline."""
