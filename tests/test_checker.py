import pytest

from parevo import Engine, InputError
from parevo.config import CheckerSettings
from parevo.equivalence.builtin_terms import BuiltinTerms
from parevo.equivalence.terms import open_extractor, term_difference
from tests.support import SMALL, parevo, parse_lines, write_lines


def difference(original, paraphrase, extract=None):
    extract = extract or BuiltinTerms()
    return term_difference(original, paraphrase, extract(original) + extract(paraphrase))


@pytest.mark.parametrize(
    ("original", "paraphrase"),
    [
        ("Macrophages secrete IL-6.", "IL6 is secreted by a macrophage."),
        ("TGF-β inhibits growth.", "Growth is suppressed by TGF‑β."),
        ("Parkinson's disease is rare in Japan.", "In Japan, Parkinson disease is not common."),
        ("T-cells need SNPs.", "A SNP is needed by T cells."),
        ("Risk falls by 2.5% (n=40).", "There is a 2.5 % fall in risk, n = 40."),
    ],
)
def test_rewording_keeps_the_terms(original, paraphrase):
    assert difference(original, paraphrase) is None


@pytest.mark.parametrize(
    ("original", "paraphrase", "reason"),
    [
        ("IL-6 blocks IL-10.", "IL-6 blocks IL-12.", '"IL-10" is missing'),
        ("TGF-β is active.", "TGF-α is active.", '"TGF-β" is missing'),
        ("CD4+ cells die.", "CD4- cells die.", '"CD4+" is missing'),
        ("It is common in Japan.", "It is common in China.", '"Japan" is missing'),
        ("AIDS is a risk.", "Aids are a risk.", '"AIDS" is missing'),
        ("It raises homocysteine.", "It raises cysteine.", '"homocysteine" is missing'),
        ("Vitamin A helps.", "Vitamin D helps.", '"A" is missing'),
        ("Risk is < 5%.", "Risk is > 5%.", '"<" is missing'),
        ("It changes by -2.5.", "It changes by 2.5.", '"-2.5" is missing'),
        ("The drug works.", "The drug works in zebrafish.", '"zebrafish" is not in the original'),
        ("p53 is lost.", "p53 is lost with p53.", "1× in the original and 2× in the paraphrase"),
    ],
)
def test_a_changed_term_is_named(original, paraphrase, reason):
    assert reason in difference(original, paraphrase)


def test_spacy_pipelines_are_used_where_all_are_installed(tmp_path, caplog):
    import spacy

    for name, phrase in (("first", "heart attack"), ("second", "water")):
        pipeline = spacy.blank("en")
        pipeline.add_pipe("entity_ruler").add_patterns([{"label": "TERM", "pattern": phrase}])
        pipeline.to_disk(tmp_path / name)
    config = tmp_path / "first" / "config.cfg"
    config.write_text(config.read_text().replace("validate = false", 'validate = "False"'))
    models = (tmp_path / "first", tmp_path / "second")

    extract = open_extractor(CheckerSettings(term_models=models))
    assert extract("A heart attack needs water.") == ["heart attack", "water"]
    assert difference("A heart attack kills.", "Heart attacks kill.", extract) is None
    assert "heart attack" in difference("A heart attack kills.", "An attack of the heart kills.", extract)

    assert open_extractor(CheckerSettings(term_models=(*models, "not_installed"))).name == "builtin"
    assert "not_installed is not installed" in caplog.text
    with pytest.raises(InputError, match="not_installed"):
        open_extractor(CheckerSettings(terms="scispacy", term_models=("not_installed",)))


def test_the_command_gives_a_reason_for_each_refusal(tmp_path, small_config):
    original = "Smoking increases the risk of cancer in women."
    cases = {
        "In women, the risk of cancer is increased by smoking.": None,
        "Smoking decreases the risk of cancer in women.": "The paraphrase does not entail the original",
        "Smoking increases the risk of cancer in women and in men.": "The original does not entail the paraphrase",
        "Smoking increases the risk of melanoma in women.": 'The term "melanoma" is not in the original',
    }
    rows = [{"tag": tag, "original": original, "paraphrase": text} for tag, text in enumerate(cases)]
    lines = parse_lines(parevo("check", write_lines(tmp_path / "pairs.jsonl", rows), "--config", small_config).stdout)
    for row, line, reason in zip(rows, lines, cases.values(), strict=True):
        assert line.items() >= row.items()
        assert line["equivalent"] is (reason is None)
        assert line["reason"].startswith(reason) if reason else line["reason"] is None


async def test_a_pair_that_cannot_be_read_whole_is_refused():
    async with Engine(**SMALL) as engine:
        check = await engine.check("it is so " * 100 + "true", "it is so " * 100 + "false")
    assert not check.equivalent and "too long" in check.reason
