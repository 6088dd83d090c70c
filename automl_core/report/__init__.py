"""A finished run for people to read: in a terminal, as plots, and as one page."""
