"""The int8 engine, on untrained models. The reference is the Keras model, run eagerly."""

import os
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_injection import Architecture
from keras_injection.batching.collation import collate_padded_batch
from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.decoding import engine as engine_module
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.rules import get_suppressed_token_ids
from support.models import build_random_model

# A source's token ids, its language index and the target's.
REQUESTS = [(list(range(300, 320)), 0, 1), ([305], 1, 2), ([310, 311, 310], 2, 1)]
LANGUAGES = st.integers(0, 2)
RANDOM_REQUESTS = st.tuples(st.lists(st.integers(280, 340), max_size=12), LANGUAGES, LANGUAGES)


def build_sources(model, requests):
    tag_ids = np.array(model.backbone.tag_ids)
    sequences, sources, targets = map(list, zip(*requests, strict=True))
    return TokenSequences.from_lists(sequences, tag_ids[sources]), tag_ids[targets]


def search(model, requests=REQUESTS, retry_unfinished=True, **options):
    config = SearchConfig(**options)
    sources, target_tag_ids = build_sources(model, requests)
    return model.engine.search(sources, target_tag_ids, config, retry_unfinished=retry_unfinished)


def build_pairs(model, targets, requests=REQUESTS):
    sources, target_tag_ids = build_sources(model, requests)
    return TokenizedPairs(sources, TokenSequences.from_lists(targets, target_tag_ids))


def compute_log_probabilities(model, pairs):
    """For each pair, Keras's distribution at each target token and at `</s>`, and the labels."""
    shape = len(pairs), int(np.max(pairs.get_tagged_lengths(model.strategy)))
    inputs = collate_padded_batch(pairs, model.strategy, model.vocabulary.special_tokens, shape)
    labels = inputs.pop("labels")
    log_probabilities = keras.ops.log_softmax(model(inputs)).numpy()
    return [
        (rows[ids > 0], ids[ids > 0]) for rows, ids in zip(log_probabilities, labels, strict=True)
    ]


def assert_scores_match_keras(model):
    pairs = build_pairs(model, [[330], list(range(300, 340)), [340, 341]])
    expected = [
        rows[np.arange(len(labels)), labels].mean()
        for rows, labels in compute_log_probabilities(model, pairs)
    ]
    actual = model.engine.estimate_scores(pairs) / (pairs.targets.lengths + 1)
    np.testing.assert_allclose(actual, expected, atol=0.1)


@pytest.fixture(scope="module")
def random_model(corpus):
    return build_random_model(corpus)


@pytest.fixture(scope="module")
def looping_model(corpus):
    """Its decoder's output is a constant that ranks tokens 300 to 303 first, with no ties."""
    model = build_random_model(corpus)
    backbone = model.backbone
    embeddings = backbone.embeddings.numpy()
    embeddings[:, 0], embeddings[300:304, 0] = 0, [9, 6, 4, 2]
    embeddings[model.vocabulary.special_tokens.end_id, 0] = -9
    backbone.embeddings.assign(embeddings)
    norm = backbone.decoder_blocks[-1].feed_forward_norm
    norm.set_weights([np.zeros(96), np.eye(96)[0]])
    return model


def test_scores_match_keras_for_each_strategy(corpus, strategy):
    assert_scores_match_keras(build_random_model(corpus, strategy))


def test_scores_match_keras_with_unaligned_dimensions_and_partial_injection(corpus):
    architecture = Architecture(42, 1, 3, 70, 33, (0,), (1,), num_decoder_layers=2)
    assert_scores_match_keras(build_random_model(corpus, architecture=architecture))


@pytest.mark.parametrize("length_penalty", [0.0, 0.7])
def test_search_scores_equal_teacher_forced_scores(length_penalty, corpus, strategy):
    model = build_random_model(corpus, strategy)
    n_best_lists = search(model, beam_size=3, n_best=3, length_penalty=length_penalty)
    for hypotheses in zip(*n_best_lists, strict=True):
        pairs = build_pairs(model, [hypothesis.token_ids for hypothesis in hypotheses])
        expected = (
            model.engine.estimate_scores(pairs) / (pairs.targets.lengths + 1) ** length_penalty
        )
        assert [hypothesis.score for hypothesis in hypotheses] == pytest.approx(expected, rel=1e-5)


def test_greedy_search_takes_the_likeliest_allowed_token(random_model):
    results = search(random_model, beam_size=1, repetition_guard=False)
    pairs = build_pairs(random_model, [best.token_ids for (best,) in results])
    for rows, labels in compute_log_probabilities(random_model, pairs):
        rows[:, get_suppressed_token_ids(random_model.vocabulary)] = -np.inf
        deficits = rows.max(axis=1) - rows[np.arange(len(labels)), labels]
        assert deficits[:-1].max() < 0.2  # The length limit may force the last token.


@given(st.lists(RANDOM_REQUESTS, min_size=2, max_size=8), st.sampled_from([1, 2, 7]))
def test_results_are_bitwise_batch_invariant(random_model, requests, beam_size):
    options = {"beam_size": beam_size, "n_best": beam_size}
    expected = [search(random_model, [request], **options)[0] for request in requests]
    assert search(random_model, requests, **options) == expected
    pairs = build_pairs(random_model, [request[0][::-1] for request in requests], requests)
    score_pairs = random_model.engine.estimate_scores
    assert score_pairs(pairs)[-1] == score_pairs(pairs.take(np.array([-1])))[0]


def test_results_are_independent_of_the_core_count(random_model, monkeypatch):
    expected = search(random_model, REQUESTS * 4)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 7)
    assert search(random_model, REQUESTS * 4) == expected


def test_concurrent_first_calls_share_one_conversion(corpus, random_model, monkeypatch):
    expected, model, conversions = search(random_model), build_random_model(corpus), []
    read_weights = engine_module.read_backbone_weights

    def count_and_read(backbone):
        conversions.append(backbone)
        return read_weights(backbone)

    monkeypatch.setattr(engine_module, "read_backbone_weights", count_and_read)
    with ThreadPoolExecutor(12) as executor:
        results = list(executor.map(lambda row: search(model, [row])[0], REQUESTS * 8))
    assert (results, len(conversions)) == (expected * 8, 1)


@pytest.mark.parametrize(
    ("source", "options", "expected_count"),
    [([310], {}, 7), ([310] * 6, {}, 11), ([310], {"repetition_guard": False}, 27)],
    ids=["default", "repetitive_source", "disabled"],
)
def test_repetition_guard_limits_a_loop(source, options, expected_count, looping_model):
    [[best]] = search(looping_model, [(source, 0, 1)], beam_size=1, **options)
    assert [*best.token_ids, 301].index(301) == expected_count


@pytest.mark.full
def test_repetition_guard_and_length_limit_equal_those_of_the_keras_engine(looping_model):
    results = (search(looping_model, beam_size=1, exact=exact) for exact in (False, True))
    actual, expected = ([best.token_ids for (best,) in result] for result in results)
    assert actual == expected


def test_longest_source_gets_the_longest_translation(looping_model):
    [[best]] = search(looping_model, [(list(range(200, 327)) * 4, 0, 1)], beam_size=2)
    assert len(best.token_ids) == 507


def test_runaway_translation_is_dropped_without_retry(looping_model):
    assert search(looping_model, retry_unfinished=False, beam_size=1) == [[], [], []]


@pytest.mark.parametrize("source", [[400], [-1], [300] * 510])
def test_invalid_source_is_rejected_before_the_kernels(source, random_model):
    with pytest.raises(ValueError, match=r"Token ids must be|the limit is 512"):
        search(random_model, [(source, 0, 1)])


def test_non_finite_weights_give_no_hypothesis(corpus):
    model = build_random_model(corpus)
    model.backbone.decoder_norm.scale.assign(np.full(96, np.nan))
    assert search(model) == [[], [], []]
    for bare in (False, True):
        [(hypotheses, counts)] = model.translate_with_counts(["dog"], "en", "de", bare=bare)
        assert (hypotheses[0].text, counts.untranslated_segments) == ("dog", 1)


@pytest.mark.parametrize(
    "update",
    [
        lambda variable, delta: variable.assign(variable + delta),
        lambda variable, delta: variable.assign_add(delta),
        tf.function(lambda variable, delta: variable.assign_add(delta), jit_compile=True),
        lambda variable, delta: variable.scatter_add(tf.IndexedSlices(delta[:1], [0])),
    ],
    ids=["assign", "in_place", "xla", "sparse"],
)
def test_each_update_of_a_weight_is_picked_up(update, corpus):
    model = build_random_model(corpus)
    variable, results = model.backbone.decoder_positions.value, [search(model)]
    for _ in range(2):
        update(variable, tf.random.stateless_normal(variable.shape, (0, 0)))
        results.append(search(model))
    assert results[0] != results[1] != results[2]
    model.engine.release_memory()
    assert search(model) == results[2]
