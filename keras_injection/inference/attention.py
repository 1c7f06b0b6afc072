"""The attention weights of a model on given sentence pairs, labelled with their tokens."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from keras import ops

from keras_injection.batching.collation import Batch
from keras_injection.models.backbone import TagInjectedBackbone
from keras_injection.text.vocabulary import Vocabulary

# The positions of one forward pass, which bounds its memory.
_BATCH_TOKENS = 2048


class SentenceAttention(NamedTuple):
    """Each array is `(layers, heads, queries, keys)`, and each query's weights sum to 1."""

    encoder_tokens: list[str]  # Including tags and `</s>`.
    decoder_tokens: list[str]  # Including `<s>` and tags. Each position predicts the next token.
    encoder: np.ndarray
    decoder: np.ndarray
    cross: np.ndarray  # The queries are decoder positions, and the keys encoder positions.


def compute_sentence_attention(
    backbone: TagInjectedBackbone, vocabulary: Vocabulary, inputs: Batch
) -> Iterator[SentenceAttention]:
    """`inputs` has one sentence pair in each row."""
    row_count, sequence_length = inputs["encoder_token_ids"].shape
    batch_size = max(_BATCH_TOKENS // sequence_length, 1)
    for start in range(0, row_count, batch_size):
        batch = {name: array[start : start + batch_size] for name, array in inputs.items()}
        # Each is (rows, layers, heads, queries, keys).
        encoder, decoder, cross = (
            ops.convert_to_numpy(ops.cast(ops.stack(layers, axis=1), "float32"))
            for layers in backbone.compute_attention_weights(batch)
        )
        for row in range(len(encoder)):
            source_ids, target_ids = (
                batch[f"{stack}_token_ids"][row, batch[f"{stack}_segment_ids"][row] > 0]
                for stack in ("encoder", "decoder")
            )
            sources, targets = slice(len(source_ids)), slice(len(target_ids))
            yield SentenceAttention(
                [vocabulary.pieces[token_id] for token_id in source_ids],
                [vocabulary.pieces[token_id] for token_id in target_ids],
                encoder[row, ..., sources, sources].copy(),
                decoder[row, ..., targets, targets].copy(),
                cross[row, ..., targets, sources].copy(),
            )
