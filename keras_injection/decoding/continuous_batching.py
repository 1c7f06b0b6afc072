"""Continuous batching: beam search over a queue of sentences, as one compilable function.

In a static batch, every row is computed until the longest translation ends. Here the batch has a
fixed number of rows, and as soon as an eighth of them are idle, the next sentences of the queue are
encoded and replace them. So little computation goes to rows that have finished.

    while the queue has sentences:
        encode the next sentences into idle rows
        run decoding steps until enough rows are idle (all of them, once the queue is empty)
        copy each row's finished hypotheses to the results
"""

import functools
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_injection.decoding.beam_search import LogitLayout, run_beam_step
from keras_injection.decoding.beam_state import (
    BeamParameters,
    BeamState,
    FinishedHypotheses,
    initialize_beam_state,
)
from keras_injection.decoding.length_buckets import get_cache_capacity
from keras_injection.decoding.repetition import compute_max_run_lengths
from keras_injection.decoding.rules import (
    MAX_LENGTH_OFFSET,
    MAX_LENGTH_RATIO,
    get_suppressed_token_ids,
)
from keras_injection.decoding.shortlist_projection import ShortlistProjection, SourceTokens
from keras_injection.layers.attention import KeyValueCache
from keras_injection.layers.blocks import DecoderBlockCache
from keras_injection.layers.types import Tensor
from keras_injection.models.backbone import TagInjectedBackbone
from keras_injection.strategy import TagStrategy
from keras_injection.text.vocabulary import MAX_SENTENCE_TOKENS, Vocabulary

_REFILL_DIVISOR = 8  # `row_count // _REFILL_DIVISOR` rows are refilled at once.

# One key-value cache per decoder block.
Caches = tuple[KeyValueCache, ...]


def search_with_continuous_batching(
    backbone: TagInjectedBackbone,
    strategy: TagStrategy,
    vocabulary: Vocabulary,
    beam_size: int,
    parameters: BeamParameters,
    row_count: int,
    queue: dict[str, Tensor],
    allow_placeholders: bool = True,
) -> FinishedHypotheses:
    """Searches the sentences of `queue`, `row_count` at a time. The result has a row for each.

    `queue` holds backbone inputs with one source per row, followed by empty rows. Its
    `decoder_token_ids` hold only the prefix. An optional entry `shortlist`, from
    `VocabularyShortlists.get_token_ids`, applies to all rows.
    """
    suppressed_ids = get_suppressed_token_ids(vocabulary, allow_placeholders)
    batcher = _ContinuousBatcher(
        backbone, strategy, vocabulary, beam_size, parameters, queue, suppressed_ids
    )
    return batcher.search_queue(row_count)


class _BatchState(NamedTuple):
    """The state of the sentences in the batch. The first axis of every tensor is the row.

    The self-attention caches are separate, because a refill need not overwrite them: the attention
    mask of the new sentence hides the stale slots.
    """

    request_indices: Tensor  # The index in the queue of each row's sentence.
    beam_state: BeamState
    source_mask: Tensor
    cross_attention_caches: Caches
    tag_inputs: dict[str, Tensor]
    source_tokens: SourceTokens | tuple[()]  # Empty without a shortlist.


class _ContinuousBatcher:
    """Runs a sentence's beams on the length axis of one row.

    So the beams use one copy of the encoder's keys and values, and an attention mask limits each
    beam to its ancestors in the key-value cache.
    """

    def __init__(
        self,
        backbone: TagInjectedBackbone,
        strategy: TagStrategy,
        vocabulary: Vocabulary,
        beam_size: int,
        parameters: BeamParameters,
        queue: dict[str, Tensor],
        suppressed_ids: list[int],
    ) -> None:
        self.backbone, self.strategy = backbone, strategy
        self.beam_size, self.parameters = beam_size, parameters
        self.queue = {name: tensor for name, tensor in queue.items() if name != "shortlist"}
        self.queue_capacity, self.source_length = ops.shape(queue["encoder_token_ids"])
        self.sentence_count = ops.sum(queue["encoder_segment_ids"][:, 0])
        end_id = vocabulary.special_tokens.end_id
        self.projection = None
        self.layout = LogitLayout(end_id, end_id, suppressed_ids)
        if "shortlist" in queue:
            self.projection = ShortlistProjection(
                backbone.embeddings, queue["shortlist"], self.source_length
            )
            get_column = vocabulary.reserved_ids.index  # A shortlist begins with these ids.
            suppressed_columns = [get_column(token_id) for token_id in suppressed_ids]
            self.layout = LogitLayout(end_id, get_column(end_id), suppressed_columns)

    def search_queue(self, row_count: int) -> FinishedHypotheses:
        refill_count = max(row_count // _REFILL_DIVISOR, 1)

        def has_pending_sentences(next_index: Tensor, *_: Any) -> Tensor:
            return next_index < self.sentence_count

        def refill_and_decode(
            next_index: Tensor, batch: _BatchState, caches: Caches, results: FinishedHypotheses
        ) -> Any:
            is_idle = 1 - ops.cast(batch.beam_state.is_running, "float32")
            _, idle_rows = ops.top_k(is_idle, refill_count)
            new_rows, _ = self._start_rows(next_index + ops.arange(refill_count, dtype="int32"))
            batch = _scatter_rows(batch, idle_rows, new_rows)
            next_index = next_index + refill_count
            max_running = ops.where(next_index < self.sentence_count, row_count - refill_count, 0)

            def should_decode(batch: _BatchState, _: Caches) -> Tensor:
                return ops.sum(ops.cast(batch.beam_state.is_running, "int32")) > max_running

            batch, caches = ops.while_loop(should_decode, self._run_decoding_step, (batch, caches))
            results = _scatter_rows(results, batch.request_indices, batch.beam_state.finished)
            return next_index, batch, caches, results

        template = self._start_rows(ops.zeros(row_count, "int32"), run_encoder=False)
        batch, caches = keras.tree.map_structure(ops.zeros_like, template)
        # A row without a sentence writes to an extra row of the results, which is then dropped.
        batch = batch._replace(request_indices=batch.request_indices + self.queue_capacity)
        results = FinishedHypotheses(
            *(
                ops.repeat(tensor[:1], self.queue_capacity + 1, axis=0)
                for tensor in batch.beam_state.finished
            )
        )
        loop_state = ops.array(0, "int32"), batch, caches, results
        *_, results = ops.while_loop(has_pending_sentences, refill_and_decode, loop_state)
        return FinishedHypotheses(*(tensor[:-1] for tensor in results))

    def _start_rows(
        self, request_indices: Tensor, run_encoder: bool = True
    ) -> tuple[_BatchState, Caches]:
        """The initial state of those sentences of the queue, and empty self-attention caches."""
        clipped_indices = ops.minimum(request_indices, self.queue_capacity - 1)
        inputs = {
            name: ops.take(tensor, clipped_indices, axis=0) for name, tensor in self.queue.items()
        }
        source_ids, segment_ids = inputs["encoder_token_ids"], inputs["encoder_segment_ids"]
        source_lengths = ops.sum(segment_ids, 1) - len(self.strategy.encoder_text) - 1
        max_lengths = ops.minimum(
            MAX_LENGTH_RATIO * source_lengths + MAX_LENGTH_OFFSET, MAX_SENTENCE_TOKENS
        )
        capacity = get_cache_capacity(self.source_length, self.beam_size)
        beam_state = initialize_beam_state(
            inputs["decoder_token_ids"][:, : 1 + len(self.strategy.decoder_text)],
            ops.where(request_indices < self.sentence_count, max_lengths, 0),
            compute_max_run_lengths(source_ids),
            capacity.max_steps,
            capacity.slot_count,
            self.beam_size,
        )
        if run_encoder:
            encoder_states = self.backbone.encode(inputs)
        else:
            shape = (*source_ids.shape, self.backbone.architecture.hidden_dim)
            encoder_states = ops.zeros(shape, self.backbone.compute_dtype)
        caches = [
            block.start_cache(encoder_states, capacity.slot_count)
            for block in self.backbone.decoder_blocks
        ]
        batch = _BatchState(
            ops.minimum(request_indices, self.queue_capacity),
            beam_state,
            segment_ids > 0,
            tuple(cache.cross_attention for cache in caches),
            {name: inputs[name][:, :1] for name in ["decoder_tag_ids"] if name in inputs},
            self.projection.embed_source_tokens(source_ids) if self.projection else (),
        )
        return batch, tuple(cache.self_attention for cache in caches)

    def _run_decoding_step(self, batch: _BatchState, caches: Caches) -> tuple[_BatchState, Caches]:
        inputs = batch.beam_state.decoder_inputs
        states, block_caches = self.backbone.decode(
            {
                "decoder_token_ids": inputs.token_ids,
                "decoder_positions": inputs.positions,
                **batch.tag_inputs,
            },
            list(map(DecoderBlockCache, caches, batch.cross_attention_caches, strict=True)),
            cache_index=inputs.cache_slots,
            attention_mask=inputs.attention_mask,
            encoder_attention_mask=batch.source_mask[:, None],
        )
        if self.projection and batch.source_tokens:
            logits = self.projection.compute_logits(states, batch.source_tokens)
            get_token_ids = functools.partial(self.projection.get_token_ids, batch.source_tokens)
            layout = self.layout._replace(get_token_ids=get_token_ids)
        else:
            logits, layout = self.backbone.logits(states), self.layout
        beam_state = run_beam_step(batch.beam_state, logits, layout, self.parameters)
        caches = tuple(cache.self_attention for cache in block_caches)
        return batch._replace(beam_state=beam_state), caches


def _scatter_rows(structure: Any, row_indices: Tensor, updates: Any) -> Any:
    """Replaces the rows `row_indices` in every tensor of `structure`."""
    return keras.tree.map_structure(
        lambda tensor, rows: ops.scatter_update(tensor, row_indices[:, None], rows),
        structure,
        updates,
    )
