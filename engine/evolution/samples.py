"""Seeds for samples, and the filters that need no model."""

import re

from parevo.config import SearchSettings
from parevo.formats.files import digest
from parevo.formats.rows import MAX_CLAIM_LENGTH
from parevo.records import Outcome, Sample
from parevo.store.run import Subject

_WORDING = re.compile(r"""\w+|[^\w\s.,;:!?'"‘’“”()\-–—]""")


def sample_seeds(settings: SearchSettings, subject: Subject, iteration: int) -> list[int]:
    return [int(digest([settings.seed, subject.text, iteration, index]), 16) for index in range(settings.samples)]


def wording(text: str) -> str:
    """Equal for texts that differ in case, spacing or punctuation alone."""
    return "".join(_WORDING.findall(text.casefold()))


def screen(subject: Subject, sample: Sample) -> tuple[str, str, Outcome]:
    words = wording(sample.text)
    if not (sample.finished and words and len(sample.text) <= MAX_CLAIM_LENGTH):
        return sample.text, words, Outcome.UNFINISHED
    return sample.text, words, Outcome.UNCHANGED if words == wording(subject.text) else Outcome.SAMPLED
