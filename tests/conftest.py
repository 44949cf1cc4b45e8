import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

from parevo.config import limit_spinning
from tests.support import SMALL, write_toml

ROOT = Path(__file__).parent.parent

limit_spinning()
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache(request):
    """Exports and indexes are kept between test runs, for as long as the code that makes them stays the same."""
    makers = [*(ROOT / "exporters").glob("*.*"), *(ROOT / "engine" / "retrieval").glob("*.py")]
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(makers))).hexdigest()[:12]
    folder = request.config.cache.mkdir(f"parevo-{version}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAREVO_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def small_config(tmp_path_factory):
    return write_toml(tmp_path_factory.mktemp("settings") / "small.toml", SMALL)


@pytest.fixture(scope="session")
def scifact():
    if not os.environ.get("PAREVO_SCIFACT"):
        pytest.skip("needs SciFact: run `parevo data scifact`, and set PAREVO_SCIFACT to its folder")
    return Path(os.environ["PAREVO_SCIFACT"]).absolute()


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    """Makes two-layer BERT classifiers with random weights and a real tokenizer. `bias` fixes the winning output."""
    import torch
    import transformers

    from parevo.formats.checkpoints import find_checkpoint
    from tests.support import RANKER

    tokenizer = transformers.AutoTokenizer.from_pretrained(find_checkpoint(RANKER).folder)

    def make(outputs=2, bias=None, spread=0.02):
        torch.manual_seed(0)
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
        config = transformers.BertConfig(num_labels=outputs, initializer_range=spread, **sizes)
        model = transformers.BertForSequenceClassification(config)
        if bias:
            model.classifier.bias.data = torch.tensor(bias, dtype=torch.float32)
        folder = tmp_path_factory.mktemp("checkpoint")
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make
