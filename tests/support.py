"""Small real models, and helpers that several test files share."""

import json
import subprocess
import sys

from parevo import demo

RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
NLI = "cross-encoder/nli-deberta-v3-xsmall"
T5 = "google/flan-t5-small"

SMALL = {
    "verifier": {
        "retrieval": {"depth": 3},
        "abstracts": {"model": RANKER, "claim_first": True},
        "rationales": {"model": RANKER, "claim_first": True},
        "max_sentences": 1,
        "sufficiency": {"model": NLI, "threshold": 0.05},
        "stance": {"model": NLI},
    },
    "checker": {"model": NLI, "terms": "builtin"},
    "generator": {"model": T5},
}


def read_lines(path):
    return parse_lines(path.read_text(encoding="utf-8"))


def parse_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def write_toml(path, settings):
    def lines(table, prefix):
        for key, value in table.items():
            if isinstance(value, dict):
                yield from lines(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key} = {json.dumps(value)}\n"

    path.write_text("".join(lines(settings, "")), encoding="utf-8")
    return path


def parevo(*arguments, code=0, **options):
    """Run the command as a user would, and check its exit status."""
    command = [sys.executable, "-m", "parevo", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


CLAIMS = [row["claim"] for row in read_lines(demo.CLAIMS)]
