"""The bare model on text: tokenizes, searches or scores, and detokenizes."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, islice

import numpy as np

from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.interface import SearchEngine
from keras_injection.errors import UserError
from keras_injection.inference.results import Hypothesis, TranslationRequest
from keras_injection.text.segmentation import join_segments, tokenize_segments
from keras_injection.text.tokenizer import Tokenizer
from keras_injection.text.vocabulary import MAX_SENTENCE_TOKENS


@dataclass(frozen=True)
class TextEngine:
    engine: SearchEngine
    tokenizer: Tokenizer
    pivot_language: str
    max_source_length: int

    def search_texts(
        self, requests: Sequence[TranslationRequest], config: SearchConfig
    ) -> list[list[Hypothesis]]:
        """The n-best list of each sentence. One over `max_source_length` is searched in parts."""
        if not requests:
            return []
        parts_by_request = tokenize_segments(
            [[request.text] for request in requests], self.tokenizer, self.max_source_length
        )
        part_requests = [
            request
            for request, parts in zip(requests, parts_by_request, strict=True)
            for _ in parts
        ]
        n_best_lists = self.engine.search(
            TokenSequences.from_lists(
                [part for parts in parts_by_request for part in parts],
                self._get_source_tag_ids(part_requests),
            ),
            np.array(self._get_target_tag_ids(part_requests), int),
            config,
        )
        token_ids = [hypothesis.token_ids for n_best in n_best_lists for hypothesis in n_best]
        texts = iter(self.tokenizer.detokenize(token_ids))
        part_hypotheses = (
            [Hypothesis(next(texts), hypothesis.score) for hypothesis in n_best]
            for n_best in n_best_lists
        )
        return [
            join_hypotheses(
                list(islice(part_hypotheses, len(parts))),
                functools.partial(join_segments, language=request.target),
            )
            for request, parts in zip(requests, parts_by_request, strict=True)
        ]

    def score_texts(
        self, requests: Sequence[TranslationRequest], translations: Sequence[str]
    ) -> list[float]:
        pairs = self.tokenize_pairs(requests, translations)
        return score_within_length_limit(self.engine.estimate_scores, pairs).tolist()

    def tokenize_pairs(
        self, requests: Sequence[TranslationRequest], translations: Sequence[str]
    ) -> TokenizedPairs:
        if len(translations) != len(requests):
            raise UserError(
                f"Each text needs one translation: there are {len(requests):,} texts and "
                f"{len(translations):,} translations."
            )
        source_ids = self.tokenizer.tokenize([request.text for request in requests])
        target_ids = self.tokenizer.tokenize(translations)
        return TokenizedPairs(
            TokenSequences.from_lists(source_ids, self._get_source_tag_ids(requests)),
            TokenSequences.from_lists(target_ids, self._get_target_tag_ids(requests)),
        )

    def _get_source_tag_ids(self, requests: Sequence[TranslationRequest]) -> list[int]:
        """An unknown source language gets the tag of the pivot language."""
        tag_ids = self.engine.vocabulary.tag_ids
        return [tag_ids[request.source or self.pivot_language] for request in requests]

    def _get_target_tag_ids(self, requests: Sequence[TranslationRequest]) -> list[int]:
        return [self.engine.vocabulary.tag_ids[request.target] for request in requests]


def get_length_mask(pairs: TokenizedPairs) -> np.ndarray:
    """True for each pair whose sides both have at most `MAX_SENTENCE_TOKENS` tokens."""
    return np.maximum(pairs.sources.lengths, pairs.targets.lengths) <= MAX_SENTENCE_TOKENS


def score_within_length_limit(
    score_pairs: Callable[[TokenizedPairs], np.ndarray], pairs: TokenizedPairs
) -> np.ndarray:
    """`score_pairs(pairs)`, with `-inf` for each pair that is too long."""
    scores = np.full(len(pairs), -np.inf)
    (indices,) = np.nonzero(get_length_mask(pairs))
    scores[indices] = score_pairs(pairs.take(indices))
    return scores


def join_hypotheses(
    n_best_lists: Sequence[Sequence[Hypothesis]],
    join_texts: Callable[[Sequence[str]], str],
    is_scored: Sequence[bool] | None = None,
) -> list[Hypothesis]:
    """The nth best joins the nth best of each part; a part with fewer repeats its last one.

    Its score is the mean over the parts, or over those that `is_scored` marks. If any part has no
    hypothesis, the result is empty.
    """
    if len(n_best_lists) == 1:
        return list(n_best_lists[0])
    joined = []
    for rank in range(max(map(len, n_best_lists), default=0) if all(n_best_lists) else 0):
        parts = [n_best[min(rank, len(n_best) - 1)] for n_best in n_best_lists]
        scores = [part.score for part in (compress(parts, is_scored) if is_scored else parts)]
        text = join_texts([part.text for part in parts])
        joined.append(Hypothesis(text, sum(scores) / max(len(scores), 1)))
    return joined
