"""The weight of each direction in the validation score."""

from types import SimpleNamespace

import pytest

from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.text.languages import Direction
from keras_injection.training.validation import Validator

SUPERVISED = frozenset(Direction(*name.split("-")) for name in ("en-de", "de-en", "en-fr", "fr-en"))
ZERO_SHOT = frozenset([Direction("de", "fr"), Direction("fr", "de")])
TOKEN_IDS = {"dog": 10, "cat": 11}


def tokenize_words(words):
    return TokenSequences.from_lists([[TOKEN_IDS[word]] for word in words], [5] * len(words))


def compute_mock_nll(pairs, exact):
    return 10.0 * (pairs.targets.token_ids == TOKEN_IDS["cat"]) * (pairs.targets.lengths + 1)


def compute_scores(sentence_counts, include_zero_shot=True):
    """Validates a mock model that is perfect, except in the directions that include French.

    There its chrF is 0 and each token's loss is 10, where they are otherwise 100 and 0.
    """
    texts = {}
    for direction in SUPERVISED | ZERO_SHOT:
        count = min(sentence_counts[language] for language in direction)
        reference = "cat" if "fr" in direction else "dog"
        texts[direction] = ParallelText(["dog"] * count, [reference] * count)
    model = SimpleNamespace(
        engine=SimpleNamespace(
            compute_packed_nll=compute_mock_nll, uses_cpu_engine=True, release_memory=lambda: None
        ),
        translate=lambda texts, *_, **__: texts,
        tokenize_pairs=lambda texts, references, *_: TokenizedPairs(
            tokenize_words(texts), tokenize_words(references)
        ),
    )
    corpus = SimpleNamespace(
        read_parallel_texts=lambda _: texts,
        supervised_directions=SUPERVISED,
        zero_shot_directions=ZERO_SHOT,
    )
    return Validator(model, corpus, include_zero_shot).compute_scores()


def test_tiny_direction_has_weight_proportional_to_its_size():
    scores = compute_scores({"en": 250, "de": 250, "fr": 1})
    # French has 2 of 502 supervised sentences, and both zero-shot ones, of 250 for full weight.
    french_weight = (2 / 502 + 2 / 250) / (1 + 2 / 250)
    assert french_weight < 0.012
    assert scores.chrf == pytest.approx(100 * 500 / 502)
    assert scores.get_selection_score("chrf") == pytest.approx(100 * (1 - french_weight))
    assert scores.get_selection_score("loss") == pytest.approx(-10 * french_weight)


@pytest.mark.parametrize(
    "sentence_counts",
    [
        {"en": 1, "de": 1, "fr": 1},
        {"en": 30, "de": 30, "fr": 30},
        {"en": 900, "de": 900, "fr": 300},
    ],
)
def test_equal_or_large_directions_have_equal_weight(sentence_counts):
    scores = compute_scores(sentence_counts)
    assert scores.get_metrics() == pytest.approx(
        {"loss": 5, "chrf": 50, "zero_shot_loss": 10, "zero_shot_chrf": 0}
    )
    assert scores.get_selection_score("chrf") == pytest.approx(25)
    assert scores.get_selection_score("loss") == pytest.approx(-7.5)


def test_zero_shot_directions_can_be_excluded():
    scores = compute_scores({"en": 3, "de": 3, "fr": 3}, include_zero_shot=False)
    assert scores.get_metrics() == pytest.approx({"loss": 5, "chrf": 50})
