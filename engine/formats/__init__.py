"""Files in and out. Private to parevo."""
