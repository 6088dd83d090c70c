"""Resamplings, one plugin a file."""
