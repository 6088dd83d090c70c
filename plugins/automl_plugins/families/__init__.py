"""Model families, one plugin a file."""
