"""Beam search over trigram models: log-probabilities of shape `(sentences, 7, 7, 7)`."""

import functools
import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_injection.decoding.beam_search import LogitLayout, run_beam_step
from keras_injection.decoding.beam_state import BeamParameters, gather_beams, initialize_beam_state
from keras_injection.decoding.config import SearchConfig

START, END, A, B, C = 2, 3, 4, 5, 6
SEEDS = st.integers(0, 10**6)


@functools.cache
def compile_search(config, max_steps, slot_count):
    """The token before last is read from a cache through the attention mask, as in a decoder."""
    layout = LogitLayout(end_id=END, end_column=END, suppressed_columns=[0, 1, START])

    def search_models(models, prefix, max_lengths, source_run_lengths):
        def run_step(state, cache):
            token_ids, positions, cache_slots, attention_mask = state.decoder_inputs
            slot_mask = tf.one_hot(cache_slots, slot_count, dtype=tf.int32)
            entries = tf.reduce_sum(slot_mask * (10 * positions + token_ids)[..., None], 1)
            cache = tf.where(tf.reduce_any(slot_mask > 0, 1), entries, cache)
            is_previous = attention_mask & (cache[:, None] // 10 == positions[..., None] - 1)
            previous_ids = tf.reduce_sum(tf.where(is_previous, cache[:, None] % 10, 0), -1)
            logits = gather_beams(tf.reshape(models, (-1, 49, 7)), 7 * previous_ids + token_ids)
            return run_beam_step(state, logits, layout, BeamParameters.from_config(config)), cache

        state = initialize_beam_state(
            prefix, max_lengths, source_run_lengths, max_steps, slot_count, config.beam_size
        )
        cache = tf.zeros((models.shape[0], slot_count), tf.int32)
        state, _ = tf.while_loop(
            lambda state, _: tf.reduce_any(state.is_running), run_step, (state, cache)
        )
        return state.finished

    return tf.function(search_models, jit_compile=True, autograph=False)


def run_search(
    models, max_length=4, max_steps=8, slot_count=None, prefix=(START,), source_run=0, **options
):
    """Each sentence's `(token_ids, score)` pairs, or None if it exhausted its capacity."""
    config = SearchConfig(exact=True, **options)
    arguments = [tf.constant([value] * len(models)) for value in (prefix, max_length, source_run)]
    search_models = compile_search(config, max_steps, slot_count or max_steps * config.beam_size)
    finished = search_models(tf.constant(models, tf.float32), *arguments)
    return [
        [
            (row[: row.index(END)], score)
            for row, score in zip(rows[: config.n_best], scores, strict=False)
        ]
        if is_complete
        else None
        for rows, scores, is_complete in zip(
            *(tensor.numpy().tolist() for tensor in finished), strict=True
        )
    ]


def sample_models(seed, count=3):
    models = np.full((count, 7, 7, 7), -1e9)
    models[..., END:] = np.log(np.random.default_rng(seed).dirichlet(np.ones(4), (count, 7, 7)))
    return models


def build_bigram_model(transitions):
    """`transitions[token][next_token]` is a probability. Any other token is followed by END."""
    models = np.full((1, 7, 7, 7), -1e9)
    models[..., sorted({*range(7)} - {*transitions}), END] = 0
    for token_id, probabilities in transitions.items():
        for next_id, probability in probabilities.items():
            models[0, :, token_id, next_id] = np.log(probability)
    return models


def sum_trigrams(model, path):
    return sum(model[tuple(path[index : index + 3])] for index in range(len(path) - 2))


@pytest.mark.parametrize("length_penalty", [0.0, 1.0])
@given(seed=SEEDS)
def test_exhaustive_beam_equals_brute_force(length_penalty, seed):
    models = sample_models(seed)
    results = run_search(models, beam_size=36, n_best=3, length_penalty=length_penalty)
    for model, hypotheses in zip(models, results, strict=True):
        candidates = [
            (sum_trigrams(model, [0, START, *ids, END]) / (length + 1) ** length_penalty, list(ids))
            for length in range(1, 4)
            for ids in itertools.product([A, B, C], repeat=length)
        ]
        expected_scores, expected_ids = zip(*sorted(candidates, reverse=True)[:3], strict=True)
        assert tuple(ids for ids, _ in hypotheses) == expected_ids
        assert tuple(score for _, score in hypotheses) == pytest.approx(expected_scores, abs=1e-5)


@pytest.mark.parametrize("prefix", [(START,), (START, A, B)])
@given(seed=SEEDS)
def test_beam_size_1_is_greedy_and_never_empty(prefix, seed):
    models = sample_models(seed)
    results = run_search(models, prefix=prefix, beam_size=1)
    for model, [(token_ids, _)] in zip(models, results, strict=True):
        path = [0, *prefix]
        path.append(A + model[path[-2], path[-1], A:].argmax())
        while len(path) < len(prefix) + 4 and (best := model[path[-2], path[-1]].argmax()) != END:
            path.append(best)
        assert token_ids == path[1 + len(prefix) :]


@pytest.mark.parametrize("beam_size", [2, 4])
@given(seed=SEEDS)
def test_prefix_conditions_the_search_and_is_excluded_from_the_score(beam_size, seed):
    models = sample_models(seed)
    results = run_search(models, prefix=(START, A, B), beam_size=beam_size, length_penalty=0)
    for model, [(token_ids, score)] in zip(models, results, strict=True):
        assert score == pytest.approx(sum_trigrams(model, [A, B, *token_ids, END]), abs=1e-5)


def test_small_cache_gives_the_same_result_or_reports_incomplete():
    models = sample_models(0, count=200)
    expected_results, results = (
        run_search(models, 15, 16, slot_count, beam_size=3, n_best=2) for slot_count in (48, 14)
    )
    assert None not in expected_results
    assert 10 < results.count(None) < 190
    for result, expected in zip(results, expected_results, strict=True):
        assert result in (None, expected)
    # Without slot reuse, the longest result would not fit.
    assert max(len(ids) for result in results if result for ids, _ in result) * 3 > 14


@given(seed=SEEDS)
def test_search_is_batch_invariant(seed):
    models, options = sample_models(seed), {"max_length": 15, "max_steps": 16, "beam_size": 2}
    assert run_search(models, **options)[:1] == run_search(models[:1], **options)


def test_finished_hypothesis_keeps_its_score_in_later_steps():
    model = build_bigram_model(
        {START: {A: 0.6, B: 0.4}, A: {END: 1}, B: {C: 1}, C: {END: 1}, END: {A: 0.5, B: 0.5}}
    )
    assert run_search(model, beam_size=2, length_penalty=0) == [[([A], pytest.approx(np.log(0.6)))]]


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [({}, 4), ({"source_run": 6}, 7), ({"repetition_guard": False}, 15)],
    ids=["default", "repetitive_source", "disabled"],
)
def test_repetition_guard_limits_a_loop(options, expected_count):
    model = build_bigram_model({START: {A: 1}, A: {B: 1}, B: {A: 0.99, END: 0.01}})
    [[(token_ids, _)]] = run_search(model, max_length=31, max_steps=32, beam_size=1, **options)
    assert token_ids == [A, B] * expected_count
