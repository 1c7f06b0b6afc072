"""Writes a TensorFlow SavedModel for all directions: strings and language codes in, strings out.

The graph contains the tokenizer and the beam search of `decoding/`, as ordinary TensorFlow
operations, because XLA in TensorFlow Serving is experimental and off by default.
"""

from pathlib import Path

import tensorflow as tf
import tensorflow_text

from keras_injection.decoding.beam_state import BeamParameters
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.continuous_batching import search_with_continuous_batching
from keras_injection.decoding.length_buckets import LENGTH_BUCKETS, MAX_SPECIAL_TOKEN_COUNT
from keras_injection.inference.translator import Translator
from keras_injection.text.normalization import EDGE_WHITESPACE_PATTERN, WHITESPACE_RUN_PATTERN
from keras_injection.text.vocabulary import MAX_SENTENCE_TOKENS, PAD_ID

_ROW_COUNT = 8  # The number of sentences that continuous batching decodes concurrently.


def write_model(model: Translator, directory: Path, beam_size: int) -> None:
    graph = _TranslationGraph(model, SearchConfig(beam_size, repetition_guard=beam_size > 1))
    root = tf.Module()
    root.weights = [weight.value for weight in model.weights]
    root.tokenizer = graph.tokenizer
    root.translate = tf.function(
        graph.translate,
        autograph=False,
        input_signature=[
            tf.TensorSpec([None], tf.string, "text"),
            tf.TensorSpec(None, tf.string, "source"),
            tf.TensorSpec(None, tf.string, "target"),
        ],
    )
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(directory), signatures=root.translate, options=options)


class _TranslationGraph:
    """Builds the graph of the serving signature: normalize, tokenize, search, detokenize."""

    def __init__(self, model: Translator, config: SearchConfig) -> None:
        self.backbone, self.strategy = model.backbone, model.strategy
        self.vocabulary, self.config = model.vocabulary, config
        self.tokenizer = tensorflow_text.SentencepieceTokenizer(model.vocabulary.proto)

    def translate(
        self, text: tf.Tensor, source: tf.Tensor, target: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """`text` has shape `(text_count,)`. `source` and `target` are broadcast to that shape."""
        text = tensorflow_text.normalize_utf8(text, "NFC")
        text = _collapse_whitespace(tf.strings.regex_replace(text, EDGE_WHITESPACE_PATTERN, ""))
        text_count = tf.size(text)
        source_tags = self._look_up_tags(source, text_count, "source", self.strategy.needs_source)
        target_tags = self._look_up_tags(target, text_count, "target", is_required=True)
        token_ids = self.tokenizer.tokenize(text)
        lengths = tf.cast(token_ids.row_lengths(), tf.int32)
        length_check = tf.Assert(
            tf.reduce_all(lengths <= MAX_SENTENCE_TOKENS),
            [f"A text may have at most {MAX_SENTENCE_TOKENS} tokens. Split it into sentences."],
        )
        with tf.control_dependencies([length_check]):
            is_copied = (lengths == 0) | (source_tags == target_tags)

        # Length bucketing. A search that exceeds a bucket's capacity is repeated in the next.
        output_ids, is_complete = tf.zeros((text_count, LENGTH_BUCKETS[-1]), tf.int32), is_copied
        for bucket_length in LENGTH_BUCKETS:
            fits_bucket = lengths + MAX_SPECIAL_TOKEN_COUNT <= bucket_length
            pending_indices = tf.where(~is_complete & fits_bucket)  # (pending_count, 1)
            pending_inputs = (
                tf.gather(tensor, pending_indices[:, 0])
                for tensor in (token_ids, source_tags, target_tags)
            )
            best_ids, has_ended = self._search_batch(
                self._collate_padded_batch(bucket_length, *pending_inputs)
            )
            output_ids = tf.tensor_scatter_nd_update(output_ids, pending_indices, best_ids)
            is_complete = tf.tensor_scatter_nd_update(is_complete, pending_indices, has_ended)

        # `</s>` needs no masking: it is a control symbol, which detokenizes to an empty string.
        unpadded_ids = tf.ragged.boolean_mask(output_ids, output_ids != PAD_ID)
        translations = _collapse_whitespace(self.tokenizer.detokenize(unpadded_ids))
        return {"translation": tf.where(is_copied, text, translations)}

    def _look_up_tags(
        self, codes: tf.Tensor, text_count: tf.Tensor, role: str, is_required: bool
    ) -> tf.Tensor:
        """Returns `(text_count,)` tag ids. An empty code gives 0, unless a code `is_required`."""
        tag_ids = self.vocabulary.tag_ids
        codes = tf.strings.lower(tf.broadcast_to(tf.reshape(codes, [-1]), [text_count]))
        matches = codes[:, None] == [code.lower() for code in tag_ids]
        is_valid = tf.reduce_any(matches, axis=1) | ((codes == "") & (not is_required))
        message = f"Unknown {role} language. Choose one of: {', '.join(tag_ids)}."
        with tf.control_dependencies([tf.Assert(tf.reduce_all(is_valid), [message])]):
            return tf.reduce_sum(tf.cast(matches, tf.int32) * list(tag_ids.values()), axis=1)

    def _search_batch(self, batch: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each row's best token ids, padded to the largest bucket, and whether it ended."""
        # The search needs at least one row and `batch` may have none, so append a padding row.
        queue = {
            name: tf.pad(tensor, [(0, 1)] + [(0, 0)] * (tensor.shape.rank - 1))
            for name, tensor in batch.items()
        }
        hypotheses = search_with_continuous_batching(
            self.backbone,
            self.strategy,
            self.vocabulary,
            self.config.beam_size,
            BeamParameters.from_config(self.config),
            _ROW_COUNT,
            queue,
            allow_placeholders=False,
        )
        best_ids = hypotheses.token_ids[:-1, 0]
        padding = [(0, 0), (0, LENGTH_BUCKETS[-1] - best_ids.shape[1])]
        return tf.pad(best_ids, padding), hypotheses.is_complete[:-1]

    def _collate_padded_batch(
        self,
        sequence_length: int,
        token_ids: tf.RaggedTensor,
        source_tags: tf.Tensor,
        target_tags: tf.Tensor,
    ) -> dict[str, tf.Tensor]:
        """The graph equivalent of `batching.collation.collate_padded_batch`, with no targets."""
        tags = self.strategy.assign_tags(source_tags[:, None], target_tags[:, None])
        column_shape = tf.size(source_tags), 1
        start_ids = tf.fill(column_shape, self.vocabulary.special_tokens.start_id)
        end_ids = tf.fill(column_shape, self.vocabulary.special_tokens.end_id)
        ragged_ids = tf.concat([*tags.encoder_text, token_ids, end_ids], axis=1)
        encoder_ids = ragged_ids.to_tensor(shape=(None, sequence_length))
        batch = {
            "encoder_token_ids": encoder_ids,
            "encoder_segment_ids": tf.sign(encoder_ids),
            "encoder_positions": tf.zeros_like(encoder_ids) + tf.range(sequence_length),
            "decoder_token_ids": tf.concat([start_ids, *tags.decoder_text], axis=1),
        }
        injected_tags = {"encoder": tags.encoder_injected, "decoder": tags.decoder_injected}
        return batch | {
            f"{stack_name}_tag_ids": tf.stack(tag_ids, axis=-1)
            for stack_name, tag_ids in injected_tags.items()
            if tag_ids
        }


def _collapse_whitespace(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(text, WHITESPACE_RUN_PATTERN, " ")
