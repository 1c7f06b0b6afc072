from types import SimpleNamespace

import numpy as np
import pytest

from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.interface import TokenHypothesis
from keras_injection.inference.pipeline import TranslationPipeline
from keras_injection.inference.results import TranslationRequest
from keras_injection.inference.text_engine import TextEngine


class CharacterTokenizer:
    def tokenize(self, texts):
        return [list(map(ord, text)) for text in texts]

    def detokenize(self, sequences):
        return ["".join(map(chr, sequence)) for sequence in sequences]

    def score_tokens(self, token_ids):
        return [-1.0] * len(token_ids)


class StubEngine:
    """Prepends the target's tag, a letter, to each source. The score is minus the source length."""

    vocabulary = SimpleNamespace(
        languages=("de", "en", "fr"),
        tag_ids={"de": ord("d"), "en": ord("e"), "fr": ord("f")},
        size=128,
        pieces=list(map(chr, range(128))),
        control_ids=(),
    )
    shortlists = SimpleNamespace(seen_tokens=np.ones((3, 128), bool))

    def __init__(self):
        self.sentence_count = 0

    def search(self, sources, target_tag_ids, config):
        self.sentence_count += len(sources)
        return [
            [TokenHypothesis([tag_id, *source], -len(source))]
            for source, tag_id in zip(sources.to_lists(), target_tag_ids, strict=True)
        ]


@pytest.fixture
def engine():
    return StubEngine()


@pytest.fixture(params=[False, True], ids=["protected", "bare"])
def config(request):
    return SearchConfig(bare=request.param)


def translate_requests(engine, requests, config, pivot=False):
    text_engine = TextEngine(engine, CharacterTokenizer(), "en", max_source_length=100)
    pipeline = TranslationPipeline(text_engine, uses_placeholders=True)
    translate = pipeline.translate_via_pivot if pivot else pipeline.translate_directly
    translations = translate([TranslationRequest(*request) for request in requests], config)
    return [translation.hypotheses for translation in translations]


def test_duplicate_empty_and_same_language_texts_are_not_searched(engine, config):
    requests = [("a", "en", "de"), ("", "en", "de"), ("a", "en", "de"), ("b", "en", "en")]
    results = translate_requests(engine, requests, config)
    assert results == [[("da", -1)], [("", 0)], [("da", -1)], [("b", 0)]]
    assert engine.sentence_count == 1


def test_sentences_of_a_line_are_joined_with_their_mean_score(engine, config):
    results = translate_requests(engine, [("A dog runs fast. A cat sleeps.", "en", "de")], config)
    assert results == [[("dA dog runs fast. dA cat sleeps.", -14.5)]]


def test_pivot_is_used_only_between_two_other_languages(engine, config):
    requests = [("a", "de", "fr"), ("a", "en", "fr"), ("a", "de", "en")]
    results = translate_requests(engine, requests, config, pivot=True)
    assert results == [[("fea", -2)], [("fa", -1)], [("ea", -1)]]


@pytest.mark.parametrize("text", ["12", "...", "14:30 – 15:00", "https://example.org", "\u200b"])
def test_line_without_words_is_returned_without_a_search(engine, text):
    assert translate_requests(engine, [(text, "en", "de")], SearchConfig()) == [[(text, 0)]]
    assert engine.sentence_count == 0


def test_no_space_is_added_between_sentences_that_tags_separate(engine):
    [[(text, _)]] = translate_requests(
        engine, [("<p>It runs.</p><p>It rains.</p> Yes.", "en", "de")], SearchConfig()
    )
    assert text == "<p>dIt runs.</p><p>dIt rains.</p> dYes."


def test_line_with_more_spans_than_placeholders_keeps_them_all(engine):
    line = " and ".join(f"{{name{index}}}" for index in range(40))
    [[(text, _)]] = translate_requests(engine, [(line, "en", "de")], SearchConfig())
    assert [word for word in text.split() if word != "d"] == line.split()
