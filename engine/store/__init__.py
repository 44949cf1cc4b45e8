"""The databases. Private to parevo."""
