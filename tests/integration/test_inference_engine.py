import numpy as np
import pytest

from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.decoding import keras_engine
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.engine import InferenceEngine
from support import toy_task
from support.models import build_random_model

TEXTS = toy_task.generate_sentences(12, seed=5)


def search_best(model, texts, **options):
    return [best for (best,) in model.translate_n_best(texts, "en", "de", 1, **options)]


def assert_hypotheses_match(actual, expected, tolerance=0.03):
    assert [best.text for best in actual] == [best.text for best in expected]
    np.testing.assert_allclose(
        [best.score for best in actual], [best.score for best in expected], atol=tolerance
    )


@pytest.fixture(scope="module")
def untrained_search(corpus):
    """An untrained model never ends a sentence, so its search is retried in larger buckets."""
    model = build_random_model(corpus)
    tag_ids = model.backbone.tag_ids
    sources = TokenSequences.from_lists([list(range(300, 320)), [305]], tag_ids[:2])
    config = SearchConfig(beam_size=3, length_penalty=0.0, n_best=3, exact=True)
    results = model.engine.search(sources, np.array(tag_ids[1:]), config)
    return model, sources, [hypothesis for n_best in results for hypothesis in n_best]


def test_cached_search_scores_equal_uncached_scores_for_every_beam(untrained_search):
    model, sources, hypotheses = untrained_search
    sequences = [hypothesis.token_ids for hypothesis in hypotheses]
    assert len(sequences) == 6
    assert max(map(len, sequences)) > 48  # The capacity of the first length bucket.
    targets = TokenSequences.from_lists(sequences, np.repeat(model.backbone.tag_ids[1:], 3))
    expected = model.engine.score_pairs(TokenizedPairs(sources.take(np.repeat([0, 1], 3)), targets))
    np.testing.assert_allclose([hypothesis.score for hypothesis in hypotheses], expected, rtol=1e-4)


def test_search_never_generates_suppressed_tokens(untrained_search):
    model, _, hypotheses = untrained_search
    generated_ids = {token_id for hypothesis in hypotheses for token_id in hypothesis.token_ids}
    assert generated_ids.isdisjoint({0, 1, 2, 4, *model.backbone.tag_ids})


def test_default_search_matches_exact_search(model):
    assert model.seen_pieces.mean() < 0.5  # So the shortlists are in use.
    assert_hypotheses_match(
        search_best(model, TEXTS["en"]), search_best(model, TEXTS["en"], exact=True)
    )


@pytest.mark.full
def test_few_sentences_get_the_exact_results_of_a_full_batch(model):
    expected = search_best(model, TEXTS["en"], exact=True)[:2]
    assert_hypotheses_match(search_best(model, TEXTS["en"][:2], exact=True), expected, 1e-5)


def test_continuous_batching_of_a_long_queue_is_batch_invariant(model):
    texts = toy_task.generate_sentences(1100, seed=6)["en"]
    expected = search_best(model, texts[::25], exact=True)
    assert search_best(model, texts, exact=True)[::25] == expected


def test_only_the_beam_size_needs_another_compilation(model, monkeypatch):
    expected = search_best(model, TEXTS["en"], exact=True)
    monkeypatch.setattr(keras_engine, "search_with_continuous_batching", None)  # Tracing calls it.
    options = {"length_penalty": 0, "repetition_guard": False, "exact": True}
    n_best_lists = model.translate_n_best(TEXTS["en"], "en", "de", 2, **options)
    for (best, _), normalized in zip(n_best_lists, expected, strict=True):
        assert best.score < normalized.score


@pytest.mark.parametrize(
    ("seen_ids", "uses_cpu_engine"),
    [
        (set(), True),
        ({300, 301, 302}, True),
        ({300, 301, 302}, False),
        pytest.param(set(), False, marks=pytest.mark.full),
    ],
)
def test_search_generates_only_shortlist_and_source_tokens(
    seen_ids, uses_cpu_engine, corpus, monkeypatch
):
    monkeypatch.setattr(InferenceEngine, "uses_cpu_engine", uses_cpu_engine)
    seen_tokens = np.zeros((3, corpus.vocabulary.size), bool)
    seen_tokens[1, list(seen_ids)] = True
    model = build_random_model(corpus)
    engine = InferenceEngine(model.backbone, model.strategy, model.vocabulary, seen_tokens)
    source_tag, target_tag, _ = model.backbone.tag_ids
    sources = [[310, 311, 310], [320]]
    sequences = TokenSequences.from_lists(sources, [source_tag] * 2)
    results = engine.search(sequences, np.repeat(target_tag, 2), SearchConfig())
    for source, (best,) in zip(sources, results, strict=True):
        assert best.token_ids
        assert {*best.token_ids} <= seen_ids | {*source}


def test_pair_scores_are_batch_invariant(model):
    scores = model.score(TEXTS["en"], TEXTS["de"], "en", "de")
    assert scores[3:4] == model.score(TEXTS["en"][3:4], TEXTS["de"][3:4], "en", "de")


@pytest.mark.parametrize(("uses_cpu_engine", "tolerance"), [(True, 0.01), (False, 1e-4)])
def test_packed_nll_equals_negated_pair_scores_and_the_sum_of_its_shards(
    uses_cpu_engine, tolerance, model, monkeypatch
):
    monkeypatch.setattr(InferenceEngine, "uses_cpu_engine", uses_cpu_engine)
    texts = toy_task.generate_sentences(600, seed=6)
    pairs = model.tokenize_pairs(texts["en"], texts["de"][::-1], "en", "de")
    losses = model.engine.compute_packed_nll(pairs)
    expected = -model.engine.score_pairs(pairs)
    np.testing.assert_allclose(losses, expected, rtol=tolerance, atol=10 * tolerance)
    shards = [model.engine.compute_packed_nll(pairs, rank, world_size=2) for rank in range(2)]
    assert all(shard.any() for shard in shards)
    np.testing.assert_array_equal(sum(shards), losses)
