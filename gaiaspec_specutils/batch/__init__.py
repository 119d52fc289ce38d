"""Runs of any size, from files to a file: chunks, resuming and Dask."""
