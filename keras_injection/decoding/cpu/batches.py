"""Groups sentences into batches, and lays them out as the kernels' token tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from keras_injection.batching.sequences import TokenSequences, compute_offsets, concatenate_ranges
from keras_injection.decoding.cpu.quantization import round_up
from keras_injection.decoding.cpu.search import SearchBatch
from keras_injection.decoding.cpu.transformer import TOKEN, StackInputs
from keras_injection.decoding.cpu.vectors import LANES
from keras_injection.strategy import TagStrategy
from keras_injection.text.vocabulary import MAX_POSITIONS, Vocabulary


def split_into_batches(
    lengths: np.ndarray, group_ids: np.ndarray, max_rows: int, max_tokens: int
) -> Iterator[np.ndarray]:
    """Yields the indices of sentences of one group and of similar length, longest first.

    >>> batches = split_into_batches(np.array([3, 9, 2, 4]), np.array([0, 0, 1, 0]), 3, 10)
    >>> [indices.tolist() for indices in batches]
    [[1], [3, 0], [2]]
    """
    order = np.lexsort((-lengths, group_ids))
    for indices in np.split(order, np.flatnonzero(np.diff(group_ids[order])) + 1):
        while len(indices):
            row_count = max(min(max_rows, max_tokens // max(lengths[indices[0]], 1)), 1)
            yield indices[:row_count]
            indices = indices[row_count:]


class BatchBuilder:
    """Inserts the special tokens and the tags of `strategy`.

    The kernels do not check bounds, so this raises `ValueError` for an invalid token id or length.
    """

    def __init__(self, strategy: TagStrategy, vocabulary: Vocabulary) -> None:
        self._strategy, self._vocabulary = strategy, vocabulary
        self._index_by_tag_id = {tag: i for i, tag in enumerate(vocabulary.tag_ids.values())}

    def build_search_batch(
        self,
        sources: TokenSequences,
        target_tag_ids: np.ndarray,
        is_listed: np.ndarray,
        max_lengths: np.ndarray,
        beam_size: int,
    ) -> SearchBatch:
        """`is_listed`, of shape `(vocabulary_size,)`, marks the tokens of the shortlist."""
        count, vocabulary_size = len(sources), self._vocabulary.size
        encoder_inputs = self.build_encoder_inputs(sources, target_tag_ids)
        tags = self._strategy.assign_tags(sources.tag_ids, target_tag_ids)
        prefix = [np.full(count, self._vocabulary.special_tokens.start_id), *tags.decoder_text]
        slots = np.arange(len(prefix) * count)
        tokens = np.zeros(len(slots) + beam_size * max_lengths.sum(), TOKEN)
        prefix_tokens = tokens[: len(slots)]
        prefix_tokens["token_id"] = np.concatenate(prefix)
        prefix_tokens["position"], prefix_tokens["sentence"] = np.divmod(slots, count)
        prefix_tokens["parent"] = np.maximum(slots - count, -1)

        keys = np.repeat(np.arange(count), sources.lengths) * vocabulary_size + sources.token_ids
        sentences, copied_ids = np.divmod(
            np.unique(keys[~is_listed[sources.token_ids]]), vocabulary_size
        )
        copied_offsets = np.searchsorted(sentences, np.arange(count + 1))
        return SearchBatch(
            encoder_inputs,
            StackInputs(tokens, self._get_language_indices(tags.decoder_injected, count)),
            len(slots),
            max_lengths,
            copied_ids,
            copied_offsets,
            round_up(int(np.diff(copied_offsets).max()), LANES),
        )

    def build_encoder_inputs(
        self, sources: TokenSequences, target_tag_ids: np.ndarray
    ) -> StackInputs:
        tags = self._strategy.assign_tags(sources.tag_ids, target_tag_ids)
        return StackInputs(
            self._build_tokens(tags.encoder_text, sources, appends_end=True),
            self._get_language_indices(tags.encoder_injected, len(sources)),
        )

    def build_decoder_inputs(
        self, targets: TokenSequences, source_tag_ids: np.ndarray
    ) -> tuple[StackInputs, np.ndarray]:
        """The inputs for teacher forcing, and each token's label: -1 if the next one is a tag."""
        special_tokens = self._vocabulary.special_tokens
        tags = self._strategy.assign_tags(source_tag_ids, targets.tag_ids)
        prefix = [np.full(len(targets), special_tokens.start_id), *tags.decoder_text]
        tokens = self._build_tokens(prefix, targets, appends_end=False)
        following = np.roll(tokens, -1)
        labels = np.where(following["position"] > 0, following["token_id"], special_tokens.end_id)
        labels[tokens["position"] < len(tags.decoder_text)] = -1
        languages = self._get_language_indices(tags.decoder_injected, len(targets))
        return StackInputs(tokens, languages), labels

    def _build_tokens(
        self, prefix: Sequence[np.ndarray], sequences: TokenSequences, appends_end: bool
    ) -> np.ndarray:
        lengths = sequences.lengths + len(prefix) + appends_end
        if lengths.max() > MAX_POSITIONS:
            raise ValueError(
                f"A sequence has {lengths.max()} tokens; the limit is {MAX_POSITIONS}."
            )
        offsets, slots = compute_offsets(lengths), np.arange(lengths.sum())
        token_ids = np.full(len(slots), self._vocabulary.special_tokens.end_id)
        for position, prefix_ids in enumerate(prefix):
            token_ids[offsets + position] = prefix_ids
        text_slots = concatenate_ranges(offsets + len(prefix), sequences.lengths)
        token_ids[text_slots] = sequences.token_ids
        if token_ids.min() < 0 or token_ids.max() >= self._vocabulary.size:
            raise ValueError(f"Token ids must be from 0 to {self._vocabulary.size - 1}.")
        tokens = np.zeros(len(slots), TOKEN)
        tokens["token_id"], tokens["position"] = token_ids, slots - np.repeat(offsets, lengths)
        tokens["parent"] = np.where(tokens["position"] > 0, slots - 1, -1)
        tokens["sentence"] = np.repeat(np.arange(len(lengths)), lengths)
        return tokens

    def _get_language_indices(self, tags: Sequence[np.ndarray], count: int) -> np.ndarray:
        indices = np.empty((count, len(tags)), np.int64)
        for column, tag_ids in enumerate(tags):
            indices[:, column] = [self._index_by_tag_id[tag_id] for tag_id in tag_ids.tolist()]
        return indices
