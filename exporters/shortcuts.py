"""Rewrites of an encoder, made before it is traced or tuned, that skip work without changing its result."""

from typing import Any

import torch
from torch import Tensor
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

# Their classification heads read the first token alone, and their layers end in `attention.output` and a feed-forward.
_FIRST_TOKEN_FAMILIES = ("bert", "roberta", "xlm-roberta", "electra", "deberta-v2")
# The faster attention bakes these projections of the positions in, so they may not be trained afterwards.
BAKED = ("query_proj", "key_proj")


def streamline(model: Any, window: int, *, classifier: bool) -> None:
    config = model.config
    if config.model_type not in _FIRST_TOKEN_FAMILIES:
        return
    encoder = model.base_model.encoder
    if _is_deberta_v3(config):
        for layer in encoder.layer:
            layer.attention.self.forward = _RelativeAttention(layer.attention.self, encoder, window)
    if classifier and len(encoder.layer) > 1:
        encoder.layer[-1].attention.output.register_forward_pre_hook(lambda _, inputs: tuple(x[:, :1] for x in inputs))


def _is_deberta_v3(config: Any) -> bool:
    return (
        config.model_type == "deberta-v2"
        and all(getattr(config, name, False) for name in ("relative_attention", "share_att_key"))
        and getattr(config, "position_buckets", -1) > 0
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
    )


class _RelativeAttention:
    """DeBERTa's attention over the 2n - 1 distances that n tokens can have, not over all its 512 buckets."""

    def __init__(self, original: Any, encoder: Any, window: int) -> None:
        self.original, self.window = original, window
        self.heads, self.size = original.num_attention_heads, original.attention_head_size
        self.scale = (3 * self.size) ** -0.5
        span = original.pos_ebd_size
        buckets = make_log_bucket_position(torch.arange(-window, window), span, original.max_relative_positions).long()

        def table(projection: torch.nn.Linear, rows: Tensor) -> Tensor:
            """heads x size x distance, where distance d, from a row's token to a column's, lies at window + d."""
            embeddings = encoder.get_rel_embedding()[rows.clamp(0, 2 * span - 1)]
            projected: Tensor = projection(embeddings).detach()
            return projected.view(-1, self.heads, self.size).permute(1, 2, 0).contiguous()

        self.keys = table(original.key_proj, span - buckets)
        self.queries = table(original.query_proj, span + buckets)

    def __call__(self, states: Tensor, mask: Tensor, *_: object, **__: object) -> tuple[Tensor, None]:
        batch, length = states.shape[:2]
        q, k, v = (
            projection(states).view(batch, length, self.heads, self.size).transpose(1, 2)
            for projection in (self.original.query_proj, self.original.key_proj, self.original.value_proj)
        )
        scores = q @ k.transpose(2, 3) + self._by_distance(q, self.keys)
        scores = scores + self._by_distance(k, self.queries).transpose(2, 3)
        weights = (scores * self.scale + (1 - mask.to(scores.dtype)) * -1e30).softmax(-1)
        return (weights @ v).transpose(1, 2).reshape(batch, length, self.heads * self.size), None

    def _by_distance(self, x: Tensor, table: Tensor) -> Tensor:
        """Entry (i, j) is x[i] times the table's column for j - i. Reading with a shorter stride lines them up."""
        batch, length = x.shape[0], x.shape[2]
        flat = (x @ table[:, :, self.window - length : self.window + length]).flatten(2)
        return flat[:, :, length:].reshape(batch, self.heads, length, 2 * length - 1)[..., :length]
