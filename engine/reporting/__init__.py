"""Files derived from a run's database. Private to parevo."""
