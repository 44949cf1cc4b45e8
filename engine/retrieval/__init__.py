"""Sparse and dense search over a corpus. Private to parevo."""
