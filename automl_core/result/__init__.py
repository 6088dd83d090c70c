"""From a finished search to what the user gets back, and its stored form."""
