import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_injection.models.sampled_loss import SoftmaxCandidates, compute_sampled_cross_entropy

LANGUAGE_COUNT, CANDIDATE_COUNT, VOCABULARY_SIZE, SHAPE = 4, 6, 30, (5, 40)
compute_loss = tf.function(compute_sampled_cross_entropy, jit_compile=True, autograph=False)


def compute_reference(states, embeddings, labels, language_indices, candidates):
    """The same loss by automatic differentiation, with every position's candidates gathered."""
    token_ids, log_weights = (array[language_indices] for array in candidates)
    label_mask = (labels > 0).astype("float32")
    with tf.GradientTape() as tape:
        tape.watch([states, embeddings])
        logits = tf.einsum("rld,rlkd->rlk", states, tf.gather(embeddings, token_ids))
        log_probabilities = logits - tf.reduce_logsumexp(logits + log_weights, -1, keepdims=True)
        nll = -tf.reduce_sum(log_probabilities * (token_ids == labels[..., None]), -1) * label_mask
        smoothed = 0.9 * nll - 0.1 * tf.reduce_mean(log_probabilities, -1) * label_mask
        scaled = 8 * smoothed
    gradients = tape.gradient(scaled, [states, embeddings])
    return [smoothed, nll, *map(tf.convert_to_tensor, gradients)]


@given(
    seed=st.integers(0, 1000),
    languages=st.lists(st.integers(0, LANGUAGE_COUNT - 1), min_size=1, max_size=4),
    label_fraction=st.sampled_from([0.0, 0.1, 0.9, 1.0]),
)
def test_sampled_loss_and_gradients_equal_automatic_differentiation(
    seed, languages, label_fraction
):
    rng = np.random.default_rng(seed)
    token_ids = np.array(
        [1 + rng.permutation(VOCABULARY_SIZE - 1)[:CANDIDATE_COUNT] for _ in range(LANGUAGE_COUNT)],
        "int32",
    )
    candidates = SoftmaxCandidates(token_ids, rng.uniform(0, 2, token_ids.shape).astype("float32"))
    language_indices = rng.choice(languages, SHAPE).astype("int32")
    labels = token_ids[language_indices, rng.integers(CANDIDATE_COUNT, size=SHAPE)]
    labels *= rng.random(SHAPE) < label_fraction
    states = tf.constant(rng.normal(size=(*SHAPE, 8)), tf.float32)
    embeddings = tf.constant(rng.normal(size=(VOCABULARY_SIZE, 8)), tf.float32)
    arguments = states, embeddings, labels, language_indices, candidates
    actual_tensors = compute_loss(*arguments, 0.1, 8.0)
    for actual, expected in zip(actual_tensors, compute_reference(*arguments), strict=True):
        assert actual.numpy() == pytest.approx(expected.numpy(), abs=2e-3)
