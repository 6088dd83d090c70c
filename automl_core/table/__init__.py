"""From a file or a frame to a checked Task."""
