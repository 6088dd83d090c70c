"""Saving a model as data, and loading it."""
