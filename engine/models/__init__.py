"""Models put behind the scheduler. Private to parevo."""
