"""An invented, model-written corpus and claims for a first run. Private to parevo."""

from pathlib import Path

CLAIMS = Path(__file__).with_name("claims.jsonl")
CORPUS = Path(__file__).with_name("corpus.jsonl")
ITERATIONS = 3
