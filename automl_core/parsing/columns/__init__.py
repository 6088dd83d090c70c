"""One class for each column type. It recognizes the type, learns a column's format, and parses its cells."""
