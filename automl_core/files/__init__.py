"""Reading and writing tables and recipes."""
