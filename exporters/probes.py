"""Fixed inputs on which two forms of a model are compared."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any, Literal

import numpy as np
import orjson
from numpy.typing import NDArray

from parevo.backends.base import Encoder, Floats, Seq2Seq, Tokens, pool, probabilities, softmax
from parevo.backends.tokenizer import Tokenizer
from parevo.formats.adapters import ADAPTED, Adapter
from parevo.formats.checkpoints import Checkpoint

Purpose = Literal["calibration", "probe"]


class Probe:
    def __init__(self, checkpoint: Checkpoint, tokenizer: Tokenizer, purpose: Purpose) -> None:
        self._checkpoint = checkpoint
        self._tokenizer = tokenizer
        self._purpose = purpose
        self._pairs: list[list[str]] = orjson.loads((files(__package__) / "samples.json").read_bytes())[purpose]

    def outputs(self, backend: Any) -> list[Floats]:
        """Logits for each pair or decoded position, or a vector for each text."""
        if self._checkpoint.kind == "generator":
            return self._decode(backend)
        outputs: list[Floats] = backend.run(self._rows())
        if self._checkpoint.kind == "embedder":
            return [pool(states, self._checkpoint.pooling) for states in outputs]
        return outputs

    def errors(self, reference: Sequence[Floats], found: Sequence[Floats]) -> NDArray[np.float64]:
        """For each output: the cosine distance of vectors, or the total variation distance of probabilities."""
        pairs = zip(reference, found, strict=True)
        if self._checkpoint.kind == "embedder":
            return np.array([abs(1 - float(a @ b)) for a, b in pairs])
        if self._checkpoint.kind == "generator":
            return np.array([np.abs(softmax(a) - softmax(b)).sum() / 2 for a, b in pairs])
        return np.array([np.abs(probabilities(a) - probabilities(b)).sum() / min(len(a), 2) for a, b in pairs])

    def batch_invariant(self, encoder: Encoder) -> bool:
        """Whether rows give the same bits alone and in batches."""
        rows = self._rows()
        length = min(len(row.ids) for row in rows)
        rows = [Tokens(row.ids[:length], row.types[:length]) for row in rows]
        alone = [encoder.run([row])[0] for row in rows]
        return all(
            np.array_equal(a, b)
            for size in (2, 7, len(rows))
            for a, b in zip(alone[:size], encoder.run(rows[:size]), strict=True)
        )

    def _rows(self) -> list[Tokens]:
        if self._checkpoint.kind == "embedder":
            return [self._tokenizer.single(text) for pair in self._pairs for text in pair]
        return [
            self._tokenizer.pair(claim, passage, claim_first=first)
            for claim, passage in self._pairs
            for first in (True, False)
        ]

    def _decode(self, model: Seq2Seq) -> list[Floats]:
        """Feeds the model two sentences at once, which swap rows at each step, as the cache must allow."""
        config = self._checkpoint.read("config.json")
        probing = self._purpose == "probe"
        adapter = _random_adapter(config) if probing else {}
        outputs: list[Floats] = []
        for claim, passage in self._pairs[:4] if probing else self._pairs:
            step = model.start(self._tokenizer.single(f"Paraphrase: {claim}").ids, adapter)
            outputs.extend(step([config["decoder_start_token_id"]], [0]))
            forced = zip(self._tokenizer.single(claim).ids[:-1], self._tokenizer.single(passage).ids, strict=False)
            for position, tokens in enumerate(forced):
                outputs.extend(step(tokens[:: -1 if position % 2 else 1], [1, 0] if position else [0, 0]))
        return outputs


def _random_adapter(config: dict[str, Any]) -> Adapter:
    random = np.random.default_rng(0)
    width, inner = config["d_model"], config["num_heads"] * config["d_kv"]
    modules = ("encoder.block.0.layer.0.Self", "decoder.block.0.layer.0.Self", "decoder.block.0.layer.1.EncDec")
    return {
        f"{module}Attention.{name}": (
            random.normal(0, width**-0.5, (width, 4)).astype(np.float32),
            random.normal(0, 0.05, (4, inner)).astype(np.float32),
        )
        for module in modules
        for name in ADAPTED
    }
