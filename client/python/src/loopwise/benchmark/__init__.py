"""Runs a whole spec through clients of its own: on one server, or on a Dask cluster."""
