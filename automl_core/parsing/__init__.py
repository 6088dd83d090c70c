"""From raw cells to arrays: the schema, and how each column type is inferred and parsed."""
