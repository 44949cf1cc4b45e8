"""An invented corpus and claims for a first run. Private to parevo."""
