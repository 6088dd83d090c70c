"""Every built-in family, resampling, metric and observer, registered as a third party's would be."""
