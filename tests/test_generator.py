import asyncio
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from parevo import Attack, Verdict
from parevo.backends.pytorch import TorchSeq2Seq, load_model
from parevo.backends.tokenizer import Tokenizer
from parevo.config import GeneratorSettings, TuningSettings
from parevo.exporters import cache
from parevo.formats.adapters import read_adapter
from parevo.formats.checkpoints import find_checkpoint
from parevo.models.loader import Models
from parevo.paraphrase.sampling import Vocabulary, sample
from parevo.paraphrase.spelling import Spelling
from parevo.paraphrase.t5 import T5Generator
from parevo.scheduling.scheduler import Scheduler
from parevo.training.generator import GeneratorTrainer, split_attacks
from tests.support import CLAIMS, T5

SEEDS = list(range(10))


def prefixed(claims):
    verdicts = {"verdict_before": Verdict.SUPPORT, "verdict_after": Verdict.CONTRADICT}
    return [Attack(id=0, original=c, paraphrase=f"Indeed, {c}", iteration=1, **verdicts) for c in claims]


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.from_folder(find_checkpoint(T5).folder, 512)


@pytest.fixture
async def generator():
    models = Models(Scheduler(2), "onnx")
    checkpoint = await models.checkpoint(T5, "generator")
    yield T5Generator(checkpoint, await models.open(checkpoint, "int8"), GeneratorSettings(), models, "int8")
    await models.scheduler.close()


async def tune(tokenizer, folder, attacks, **settings):
    folder.mkdir(exist_ok=True)
    trainer = GeneratorTrainer(find_checkpoint(T5), tokenizer, "Paraphrase: ", TuningSettings(**settings), 0, 2)
    return await trainer.fit(attacks, folder)


async def test_a_sample_depends_on_its_seed_alone(generator):
    together = await generator.sample(CLAIMS[0], SEEDS)
    requests = [generator.sample(CLAIMS[0], [seed]) for seed in SEEDS]
    alone = await asyncio.gather(*requests, generator.sample(CLAIMS[1], SEEDS))
    assert [samples[0] for samples in alone[:-1]] == together
    assert len(set(together)) > 3


async def test_a_new_adapter_takes_effect_without_an_export(generator, tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_run_worker", lambda *_: pytest.fail("exported again"))
    assert not any(item.text.startswith("Indeed") for item in await generator.sample(CLAIMS[-1], SEEDS))
    await tune(tokenizer, tmp_path, prefixed(CLAIMS[:10]), learning_rate=3e-3)
    await generator.load(tmp_path)
    assert sum(item.text.startswith("Indeed") for item in await generator.sample(CLAIMS[-1], SEEDS)) >= 7

    # Both back ends apply the adapter as PEFT does.
    source, adapter, base = tokenizer.single(CLAIMS[0]).ids, read_adapter(tmp_path), find_checkpoint(T5)
    with torch.no_grad():
        merged = load_model(find_checkpoint(str(tmp_path)))
        expected = merged(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([[0]])).logits[0].numpy()
    for backend in (cache.ensure_export(base, "fp32").open(), TorchSeq2Seq(load_model(base))):
        np.testing.assert_allclose(backend.start(source, adapter)([0], [0]), expected, atol=2e-3)


async def test_tuning_all_weights_reaches_the_generator(generator, tokenizer, tmp_path):
    await tune(tokenizer, tmp_path, prefixed(CLAIMS[:4]), method="full")
    await generator.load(tmp_path)
    assert sum(item.text.startswith("Indeed") for item in await generator.sample(CLAIMS[-1], SEEDS)) >= 5


async def test_tuning_starts_afresh_and_ignores_the_order_of_attacks(tokenizer, tmp_path):
    attacks = prefixed(CLAIMS[:6])
    for name, order in (("a", attacks), ("b", attacks[::-1])):
        await tune(tokenizer, tmp_path / name, order, max_steps=2)
    assert len({(tmp_path / name / "adapter_model.safetensors").read_bytes() for name in "ab"}) == 1


async def test_tuning_stops_early_when_validation_gets_worse(tokenizer, tmp_path):
    details = await tune(
        tokenizer, tmp_path, prefixed(CLAIMS[:5]), learning_rate=0.02, patience=1, epochs=99, max_steps=99
    )
    assert details["steps"] == details["kept_step"] + 8 < 99


def test_the_split_is_by_claim_and_skipped_for_too_few():
    training, validation = split_attacks(prefixed(CLAIMS[:10] * 2), random.Random(0))
    assert (len(training), len(validation)) == (16, 4)
    assert {attack.original for attack in training}.isdisjoint(attack.original for attack in validation)
    assert split_attacks(prefixed(CLAIMS[:1]), random.Random(0)) == (prefixed(CLAIMS[:1]), [])


async def test_characters_that_t5_lacks_survive(generator):
    texts = [item.text for item in await generator.sample("TGF-β levels rise in patients aged ≥ 65 years.", SEEDS)]
    assert sum("TGF-β" in text for text in texts) >= 5
    assert any("≥" in text for text in texts)


@given(
    words=st.lists(
        st.sampled_from(["β", "beta", "κB", "QY", "q", "≥5", "<", "{x}", "µm", "m²", "Δ", "細胞", "y"]), min_size=1
    )
)
def test_stand_ins_pass_through_the_tokenizer(tokenizer, words):
    for claim in (" ".join(words), "".join(words)):
        spelling = Spelling(claim, tokenizer)
        assert spelling.restore(tokenizer.decode(tokenizer.single(spelling.hide(claim)).ids)) == claim


def draw(probabilities, count, longest=1, **settings):
    rows = []

    def step(tokens, _):
        rows.append(len(tokens))
        return np.tile(np.log(np.array([1, 1e-9, *probabilities], np.float32)), (len(tokens), 1))

    drawn = sample(step, range(count), longest, Vocabulary(0, 1, np.array([0])), GeneratorSettings(**settings))
    return [tokens for tokens, _ in drawn], rows


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"top_p": 1}, [0.5, 0.3, 0.15, 0.05]),
        ({"top_k": 2}, [0.625, 0.375, 0, 0]),
        ({"top_p": 0.9}, [0.526, 0.316, 0.158, 0]),
        ({"temperature": 0.5, "top_p": 1}, [0.685, 0.247, 0.062, 0.007]),
    ],
)
def test_samples_follow_the_distribution(settings, expected):
    drawn, _ = draw([0.5, 0.3, 0.15, 0.05], 4000, **settings)
    np.testing.assert_allclose(np.bincount(np.ravel(drawn), minlength=6) / 4000, [0, 0, *expected], atol=0.02)


def test_each_distinct_prefix_is_decoded_once():
    assert draw([0.5, 0.5], 200, longest=4)[1] == [1, 2, 4, 8]


def test_the_repetition_penalty_moves_on_to_other_tokens():
    assert draw([0.5, 0.3, 0.2], 1, longest=3, top_k=1, repetition_penalty=3.5)[0] == [[2, 3, 4]]
