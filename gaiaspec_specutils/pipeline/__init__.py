"""Chunked, resumable and distributed runs, and the training recipes."""
