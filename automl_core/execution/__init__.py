"""Running work: workers, Dask, the clock, the journal and the observers."""
