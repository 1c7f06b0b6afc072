"""Conversion between text and subword token ids."""

import re
from collections.abc import Sequence
from typing import Any

import sentencepiece

from keras_injection.text.normalization import WHITESPACE_RUN_PATTERN

# SentencePiece starts threads for each list. For a shorter list, that takes longer than the work.
_MIN_THREADED_COUNT = 64


class Tokenizer:
    """Tokenizes with the serialized SentencePiece model `proto`, without importing a framework."""

    def __init__(self, proto: bytes) -> None:
        self.proto = proto
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=proto)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Returns the token ids of each normalized text, without tags or special tokens."""
        if len(texts) < _MIN_THREADED_COUNT:
            return list(map(self._processor.encode, texts))
        return self._processor.encode(list(texts))

    def detokenize(self, token_ids: Sequence[list[int]]) -> list[str]:
        """Returns one line of text for each list of token ids.

        Byte-fallback tokens can encode line breaks and tabs, which are replaced with a space.
        """
        if len(token_ids) < _MIN_THREADED_COUNT:
            texts = [self._processor.decode(ids) if ids else "" for ids in token_ids]
        else:
            texts = self._processor.decode(list(token_ids))
        return [re.sub(WHITESPACE_RUN_PATTERN, " ", text) for text in texts]

    def score_tokens(self, token_ids: Sequence[int]) -> list[float]:
        """Returns the unigram log-probability of each token. A byte token has none, and gets 0."""
        return self._processor.get_score(list(token_ids))

    def build_keras_layer(self) -> Any:
        """Returns an equivalent KerasHub `SentencePieceTokenizer`, for Keras and tf.data pipelines.

        This imports TensorFlow, and the layer's tensorflow-text op logs to stderr unconditionally.
        """
        import keras_hub

        return keras_hub.tokenizers.SentencePieceTokenizer(self.proto)
