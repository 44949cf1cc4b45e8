"""What a stage reports."""

from dataclasses import dataclass


@dataclass
class Stats:
    cache_hits: int = 0
    merged: int = 0  # joined an identical request in flight
    computed: int = 0
    dropped: int = 0  # cancelled before their turn
    failed: int = 0
    batches: int = 0
    tokens: int = 0
    queue_seconds: float = 0.0  # summed over requests
    busy_seconds: float = 0.0  # summed over workers
