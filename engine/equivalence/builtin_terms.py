"""A term extractor that needs no download: it protects names, symbols, numbers, acronyms and rare words."""

from functools import lru_cache

from wordfreq import zipf_frequency

from parevo.equivalence.words import has_inner_capital, words

_RARE_BELOW = 3.8  # on the Zipf scale: about six uses in a million words
_ENDINGS = ("s", "es", "d", "ed", "ing", "ly")
# Rare in everyday English, yet in science as ordinary as "raise" or "block", and as open to rewording.
_ORDINARY = frozenset(
    """abolish abrogate accelerate accumulate activate adverse aggravate alleviate ameliorate amplify attenuate augment
    beneficial confer correlate curb deplete detrimental diminish dispensable disrupt efficacy elevate elicit enlarge
    evoke exacerbate facilitate hamper hasten heighten hinder impair impede incidence indispensable ineffective inhibit
    lengthen lessen likelihood marked mediate mitigate modulate predominant prevalent prolong provoke regulate shorten
    shrink stimulate suppress susceptible undergo unaffected unrelated utilize weaken worsen""".split()  # noqa: SIM905
)


class BuiltinTerms:
    name = "builtin"

    def __init__(self) -> None:
        _is_rare("word")  # loads the word list now, and once

    def __call__(self, text: str) -> list[str]:
        return [word for index, word in enumerate(words(text)) if _is_term(word, initial=index == 0)]


def _is_term(word: str, *, initial: bool) -> bool:
    if not (word.isascii() and word.isalpha()) or has_inner_capital(word):
        return True
    if word[0].isupper() and not initial:
        return True
    return word.lower() != "a" if len(word) == 1 else _is_rare(word.lower())


@lru_cache(maxsize=1 << 16)
def _is_rare(word: str) -> bool:
    stems = {word.removesuffix(ending) for ending in _ENDINGS if len(word) - len(ending) >= 4}
    forms = {word, *stems, *([word.removesuffix("ing") + "e"] if word.endswith("ing") else [])}
    return forms.isdisjoint(_ORDINARY) and all(zipf_frequency(form, "en") < _RARE_BELOW for form in forms)
