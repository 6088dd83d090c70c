"""Code that only opens data which earlier releases stored."""
