"""The semantic checker. Private to parevo."""
