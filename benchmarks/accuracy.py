"""The default verifier on SciFact's dev claims: figures and time in int8, and how far fp32 agrees."""

import time
from contextlib import aclosing
from pathlib import Path
from typing import Any

from parevo.assembly import Parts
from parevo.config import load_settings
from parevo.formats.scifact import read_claims
from parevo.protocols import no_progress
from parevo.workflows.evaluate import evaluate


async def measure(data: Path) -> dict[str, Any]:
    claims = read_claims(data / "claims_dev.jsonl")
    result: dict[str, Any] = {}
    verdicts = []
    for precision in ("int8", "fp32"):
        settings = load_settings(None, {"precision": precision})
        async with aclosing(Parts(settings, data / "corpus.jsonl", None, no_progress)) as parts:
            target = await parts.target()
            started = time.perf_counter()
            figures = await evaluate(parts, claims, oracle=False)
            seconds = time.perf_counter() - started
            result[precision] = {"seconds": round(seconds, 1), "fallbacks": parts.models.fallbacks, **figures}
            verdicts.append([(await target.verify(claim.text)).verdict for claim in claims])
    result["verdict_agreement"] = sum(a is b for a, b in zip(*verdicts, strict=True)) / len(claims)
    return result
