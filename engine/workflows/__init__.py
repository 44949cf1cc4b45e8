"""Jobs made of engines and their parts. Private to parevo."""
