import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

from parevo import InputError, Oracle, Verdict, demo
from parevo.config import Recipe, TrainingSettings
from parevo.formats.checkpoints import find_checkpoint
from parevo.formats.scifact import read_claims, read_corpus
from parevo.models.labels import find_head
from parevo.training import classifier
from parevo.training.calibration import calibrate
from parevo.training.examples import Example, split, stance_texts
from tests.support import CLAIMS, EMBEDDER, NLI, RANKER, parevo, write_toml

EXAMPLES = [Example(claim, text, label) for claim in CLAIMS[:8] for label, text in enumerate(("red", "green"))]


def fit(base, folder, report=lambda *_: None, *, method="lora", device="cpu", epochs=3):
    recipe = Recipe(base=str(base), epochs=epochs, batch_size=4, learning_rate=3e-3)
    settings = TrainingSettings(method=method, device=device)
    trainer = classifier.ClassifierTrainer(find_checkpoint(str(base)), "stance", recipe, settings)
    folder.mkdir(exist_ok=True)
    trainer.fit(EXAMPLES, True, folder / "checkpoint", report)
    trainer.save(folder)


def answers(folder):
    from parevo.backends.pytorch import TorchEncoder, load_model, serialize_tokenizer
    from parevo.backends.tokenizer import Tokenizer

    checkpoint = find_checkpoint(str(folder))
    tokenizer, head = Tokenizer(serialize_tokenizer(checkpoint), 512), find_head(checkpoint, None, "stance", "stance")
    rows = [tokenizer.pair(CLAIMS[-1], text, claim_first=True) for text in ("red", "green")]
    return [head.log_odds(outputs) > 0 for outputs in TorchEncoder(load_model(checkpoint)).run(rows)]


@pytest.mark.parametrize("base", [NLI, RANKER, EMBEDDER], ids=["own head", "other head", "no head"])
def test_an_adapter_learns_and_loads_from_any_base(base, tmp_path):
    fit(base, tmp_path, epochs=6)
    assert answers(tmp_path) == [False, True]


def test_all_weights_learn_and_load(tiny_checkpoint, tmp_path):
    fit(tiny_checkpoint(), tmp_path, method="full", epochs=40)
    assert answers(tmp_path) == [False, True] and (tmp_path / "model.safetensors").exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_training_on_cuda(tmp_path):
    fit(NLI, tmp_path, device="cuda", epochs=6)
    assert answers(tmp_path) == [False, True]


def test_cuda_without_a_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no GPU"):
        classifier.require_device("cuda")


def test_interrupted_training_ends_with_the_same_weights(tiny_checkpoint, tmp_path, monkeypatch):
    def interrupt(step, _):
        if step == 5:
            raise InterruptedError

    monkeypatch.setattr(classifier, "_CHECKPOINT_SECONDS", 0)
    base, steps = tiny_checkpoint(), []
    fit(base, tmp_path / "plain")
    with pytest.raises(InterruptedError):
        fit(base, tmp_path / "resumed", interrupt)
    fit(base, tmp_path / "resumed", lambda step, _: steps.append(step))
    assert steps == list(range(6, 13))
    torch.testing.assert_close(*(load_file(tmp_path / n / "checkpoint") for n in ("plain", "resumed")), atol=0, rtol=0)


def test_no_abstract_is_on_both_sides_of_the_split(scifact):
    training, held_out = split(read_claims(scifact / "claims_train.jsonl"), 0.2, 0)
    cited = [{doc_id for claim in part for doc_id in (*claim.cited, *claim.gold)} for part in (training, held_out)]
    assert cited[0].isdisjoint(cited[1])
    assert (len(training), len(held_out)) == (646, 163)


def test_stance_learns_from_gold_and_from_what_stage_three_selects():
    corpus, claim = {str(d.id): d for d in read_corpus(demo.CORPUS)}, read_claims(demo.CLAIMS)[0]
    texts = stance_texts(claim, {"101": [1, 2], "102": [0]}, corpus, 0)
    right, wrong = corpus["101"].sentences, corpus["102"].sentences
    assert texts[right[2]] == texts[right[4]] == texts[f"{right[1]} {right[2]}"] == Verdict.SUPPORT
    assert texts[wrong[0]] is Verdict.NOT_ENOUGH_INFO


def test_calibration_finds_the_telling_feature():
    features = [{"model": float(n % 3), "gap": float(n), "bias": 1.0} for n in range(60)]
    chosen = calibrate(features, [n >= 40 for n in range(60)], 20, 1.0)
    assert chosen["weights"]["gap"] > 0 and 38 < -chosen["weights"]["bias"] / chosen["weights"]["gap"] < 43
    assert calibrate(features[:4], [True, False] * 2, 2, 1.0) == {"weights": {"model": 1.0}, "threshold": 0.5}


def test_the_command_writes_a_folder_that_can_be_moved_and_used(tmp_path):
    recipes = {name: {"base": NLI, "epochs": 1} for name in ("sufficiency", "stance")}
    settings = {"backend": "torch", "training": recipes, "verifier": {"retrieval": {"mode": "sparse", "depth": 2}}}
    command = ["train", "verifier", demo.CLAIMS, "--corpus", demo.CORPUS, "--out", tmp_path / "trained"]
    command += ["--config", write_toml(tmp_path / "settings.toml", settings)]
    assert "abstract_label_only" in parevo(*command).stdout
    assert "other data or settings" in parevo(*command, "--seed", 1, code=2).stderr

    moved = shutil.move(tmp_path / "trained", tmp_path / "moved")
    assert json.loads((moved / "verifier.json").read_text())["stance"]["model"] == "./stance"
    with Oracle(demo.CORPUS, target=moved, backend="torch") as oracle:
        assert oracle.verify(CLAIMS[0]).verdict is Verdict.SUPPORT
