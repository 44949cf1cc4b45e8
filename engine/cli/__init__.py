"""The command line. Private to parevo."""
