from types import SimpleNamespace

import pytest

from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.pipelines.loading.data_loader import DataChunk
from keras_injection.pipelines.loading.position import DataPosition
from keras_injection.training.augmentation.back_translation import (
    BackTranslator,
    filter_back_translations,
)
from keras_injection.training.distribution.workers import WorkerGroup
from keras_injection.training.state import BackTranslationState

# Tags need not be the lowest ids of a vocabulary.
GERMAN, ENGLISH, FRENCH = 30_000, 30_001, 30_002
CORPUS = SimpleNamespace(
    max_sentence_length=4,
    supervised_directions=[("en", "de"), ("de", "en"), ("en", "fr"), ("fr", "en")],
    zero_shot_directions=[("de", "fr"), ("fr", "de")],
)


class MockEngine:
    """Translates every sentence as `output_ids`."""

    vocabulary = SimpleNamespace(
        control_ids=(0, 1, 2, 3, 4, GERMAN, ENGLISH, FRENCH),
        tag_ids={"de": GERMAN, "en": ENGLISH, "fr": FRENCH},
    )

    def __init__(self, output_ids):
        self.output_ids = output_ids

    def search(self, sources, *_, **__):
        return [[SimpleNamespace(token_ids=self.output_ids)]] * len(sources)

    def release_memory(self):
        pass

    def compute_packed_nll(self, pairs, *_):
        return pairs.targets.lengths + 1.0


def back_translate(state, output_ids=(20,), batch_index=0):
    """Augments a chunk of 40 pairs from French, `[10]`, into English, `[11]`."""
    real_pairs = TokenizedPairs(
        TokenSequences.from_lists([[10]] * 40, [FRENCH] * 40),
        TokenSequences.from_lists([[11]] * 40, [ENGLISH] * 40),
    )
    translator = BackTranslator(MockEngine(output_ids), CORPUS, WorkerGroup(), state, 1, 0.35)
    return translator.generate_pairs(DataChunk(real_pairs, DataPosition(0, batch_index)))


def test_synthetic_source_in_third_language_is_paired_with_real_sentence():
    kept_pairs, reversed_pairs = back_translate(BackTranslationState(active=True))
    assert kept_pairs.sources.to_lists() == [[20]] * 15
    assert kept_pairs.targets.to_lists() == [[10]] * 15
    assert (*set(kept_pairs.sources.tag_ids), *set(kept_pairs.targets.tag_ids)) == (GERMAN, FRENCH)
    assert reversed_pairs.targets.to_lists() == [[20]] * 7


def test_translation_longer_than_any_training_sentence_is_dropped():
    pairs = back_translate(BackTranslationState(active=True), output_ids=[20] * 5)
    assert list(map(len, pairs)) == [0, 0]


def test_resume_inside_chunk_reuses_stored_translations():
    state = BackTranslationState(active=True)
    back_translate(state, output_ids=[20])
    kept_pairs, _ = back_translate(state, output_ids=[21], batch_index=1)
    assert kept_pairs.sources.to_lists() == [[20]] * 15


@pytest.mark.parametrize(("active", "batch_index"), [(False, 0), (True, 1)])
def test_chunk_that_started_before_activation_gets_no_pairs(active, batch_index):
    assert back_translate(BackTranslationState(active), batch_index=batch_index) == []


def test_filter_ranks_reconstruction_losses_within_each_language():
    token_ids = [[token_id] for token_id in range(10, 18)]
    translations = TokenSequences.from_lists(token_ids, [GERMAN] * 4 + [FRENCH] * 4)
    losses = [4, 3, 2, 1, 100, 200, 300, 400]
    kept_pairs, reversed_pairs = filter_back_translations(translations, translations, losses, 0.35)
    assert kept_pairs.sources.token_ids.tolist() == [11, 12, 13, 14, 15, 16]
    assert reversed_pairs.targets.token_ids.tolist() == [12, 13, 14, 15]
