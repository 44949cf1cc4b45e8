"""The T5-ParEvo loop. Private to parevo."""
