"""The Keras engine's output projection onto a vocabulary shortlist."""

import math
from typing import NamedTuple

import numpy as np
from keras import ops

from keras_injection.decoding.beam_search import LOGIT_BLOCK_SIZE
from keras_injection.decoding.beam_state import gather_beams
from keras_injection.decoding.rules import NEG_INF
from keras_injection.layers.linear import matmul_transposed
from keras_injection.layers.types import Tensor
from keras_injection.text.vocabulary import PAD_ID


class SourceTokens(NamedTuple):
    """The tokens of each source sentence, which its translation may copy."""

    token_ids: Tensor  # (batch, source_length)
    embeddings: Tensor  # (batch, source_length, hidden_dim)
    is_duplicate: Tensor  # (batch, source_length): in the shortlist, or earlier in the source


class ShortlistProjection:
    """The output projection onto a shortlist.

    The columns of its logits are the shortlist, then the sentence's source tokens, then padding.

    Training pushed all excluded tokens towards one small probability. Padding is never generated,
    so its column represents them: their mean embedding, with the log of their count as a bias. The
    softmax then stays close to that of the full vocabulary.
    """

    def __init__(self, embeddings: Tensor, shortlist: Tensor, source_length: int) -> None:
        self.embeddings, self.shortlist = ops.convert_to_tensor(embeddings), shortlist
        (size,) = shortlist.shape
        excluded_count = embeddings.shape[0] - size
        listed = ops.take(self.embeddings, shortlist, axis=0)
        total_sum, listed_sum = (
            ops.sum(ops.cast(rows, "float32"), axis=0) for rows in (self.embeddings, listed)
        )
        excluded_mean = ops.cast((total_sum - listed_sum) / excluded_count, self.embeddings.dtype)
        listed = ops.where(ops.equal(shortlist, PAD_ID)[:, None], excluded_mean, listed)
        padding = (0, source_length + -(size + source_length) % LOGIT_BLOCK_SIZE)
        self.kernel = ops.pad(ops.transpose(listed), [(0, 0), padding])
        self.bias = np.pad(np.zeros(size, "float32"), padding, constant_values=NEG_INF)
        self.bias[PAD_ID] = math.log(excluded_count)

    def embed_source_tokens(self, source_ids: Tensor) -> SourceTokens:
        is_equal = ops.equal(source_ids[..., None], source_ids[:, None])
        is_earlier = np.tri(source_ids.shape[1], k=-1, dtype=bool)
        is_duplicate = ops.logical_or(
            ops.any(ops.equal(source_ids[..., None], self.shortlist), axis=-1),
            ops.any(ops.logical_and(is_equal, is_earlier), axis=-1),
        )
        return SourceTokens(source_ids, ops.take(self.embeddings, source_ids, axis=0), is_duplicate)

    def compute_logits(self, states: Tensor, source: SourceTokens) -> Tensor:
        """From `(batch, beam_size, hidden_dim)` to float32 `(batch, beam_size, columns)`."""
        logits = ops.matmul(ops.reshape(states, (-1, states.shape[-1])), self.kernel)
        logits = ops.reshape(ops.cast(logits, "float32"), (*states.shape[:2], -1)) + self.bias
        source_logits = ops.cast(matmul_transposed(states, source.embeddings), "float32")
        source_logits = ops.where(source.is_duplicate[:, None], NEG_INF, source_logits)
        return ops.slice_update(logits, [0, 0, self.shortlist.shape[0]], source_logits)

    def get_token_ids(self, source: SourceTokens, columns: Tensor) -> Tensor:
        """The token id of each of `columns`, `(batch, count)`."""
        (size,), source_length = self.shortlist.shape, source.token_ids.shape[1]
        listed_ids = ops.take(self.shortlist, ops.minimum(columns, size - 1))
        copied_ids = gather_beams(source.token_ids, ops.clip(columns - size, 0, source_length - 1))
        return ops.where(columns < size, listed_ids, copied_ids)
