"""Trains from Python with an extra loss, which aligns each pair's encoder and decoder states.

python examples/state_alignment_loss.py DATA_DIR [STEPS]
"""

import sys

import keras
from keras import ops

import keras_injection

LOSS_WEIGHT = 0.1


def pool_sentences(states, segment_ids):
    """The mean state of each pair, from the `(rows, length, hidden_dim)` states of packed rows.

    Index `i` of the result's second axis is the row's pair number `i + 1`, or zeros if it has none.
    """
    pair_numbers = ops.arange(1, segment_ids.shape[1] + 1, dtype="int32")
    is_member = ops.cast(ops.equal(pair_numbers[:, None], segment_ids[:, None]), "float32")
    return ops.matmul(is_member, states) / ops.maximum(ops.sum(is_member, -1, keepdims=True), 1)


def compute_alignment_loss(states):
    """The squared distance between a pair's mean states, per dimension and averaged over pairs."""
    segment_ids = states.batch["encoder_segment_ids"]
    sources = pool_sentences(states.encoder_states, segment_ids)
    targets = pool_sentences(states.decoder_states, states.batch["decoder_segment_ids"])
    pair_count = ops.cast(ops.sum(ops.max(segment_ids, axis=1)), "float32")
    distance_sum = ops.sum(ops.mean(ops.square(sources - targets), axis=-1))
    return LOSS_WEIGHT * distance_sum / ops.maximum(pair_count, 1)  # A replica may have no pairs.


if __name__ == "__main__":
    config = keras_injection.TrainingConfig(
        data_dir=sys.argv[1],
        run_dir="aligned",
        max_steps=int(sys.argv[2]) if sys.argv[2:] else None,
        extra_losses={"alignment": compute_alignment_loss},  # `loss_alignment` in log.jsonl.
        callbacks=[keras.callbacks.CSVLogger("aligned.csv")],
    )
    keras_injection.train_model(config)
