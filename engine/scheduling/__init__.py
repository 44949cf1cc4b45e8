"""Batching, merging and caching of requests; knows no model. Private to parevo."""
