import numpy as np
import pytest

from keras_injection import TagStrategy
from keras_injection.batching.collation import collate_padded_batch
from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.training.softmax_sampling import CandidateSampler, sample_by_priority


def sample_candidates(vocabulary, sources, targets, target_languages, step_index=0):
    """The sampler has seen only tokens 300 to 309, in English."""
    tag_ids = [vocabulary.tag_ids[code] for code in target_languages]
    pairs = TokenizedPairs(
        TokenSequences.from_lists(sources, tag_ids), TokenSequences.from_lists(targets, tag_ids)
    )
    sample = TokenSequences.from_lists([list(range(300, 310)) * 99], [vocabulary.tag_ids["en"]])
    sampler = CandidateSampler(vocabulary, sample, np.zeros((3, vocabulary.size), bool), seed=1)
    strategy, shape = TagStrategy.parse("T-T/0-0"), (len(pairs), max(map(len, targets)) + 3)
    batch = collate_padded_batch(pairs, strategy, vocabulary.special_tokens, shape)
    return sampler.sample_candidates(pairs, batch, step_index)


def test_weighted_candidates_estimate_a_sum_without_bias():
    rng = np.random.default_rng(0)
    weights, values = rng.uniform(0.2, 1, (1, 40)) ** 2, rng.uniform(size=40)
    samples = (sample_by_priority(weights, 10, rng) for _ in range(4000))
    estimates = [np.sum(values[ids] * np.exp(log_weights)) for ids, log_weights in samples]
    assert np.mean(estimates) == pytest.approx(values.sum(), rel=0.02)


def test_labels_sources_and_frequent_tokens_are_candidates_of_weight_one(corpus):
    _, candidates = sample_candidates(corpus.vocabulary, [[50, 51]], [[60]], ["en"])
    log_weights = dict(zip(candidates.token_ids[1], candidates.log_weights[1], strict=True))
    assert [log_weights[token_id] for token_id in (3, 50, 51, 60, 300, 309)] == [0] * 6


def test_each_label_gets_the_row_of_its_language(corpus):
    batch, _ = sample_candidates(corpus.vocabulary, [[50], [51]], [[60, 61], [62]], ["fr", "en"])
    assert batch["language_indices"][batch["labels"] > 0].tolist() == [2, 2, 2, 1, 1]


def test_candidates_depend_only_on_the_batch_and_the_step(corpus):
    first, repeated, second = (
        sample_candidates(corpus.vocabulary, [[50]], [[60]], ["en"], step)[1].token_ids.tolist()
        for step in (0, 0, 1)
    )
    assert first == repeated != second


def test_batch_with_most_of_the_vocabulary_gets_the_full_softmax(corpus):
    batch, candidates = sample_candidates(corpus.vocabulary, [[50]], [range(30, 290)], ["en"])
    assert candidates is None
    assert "language_indices" not in batch
