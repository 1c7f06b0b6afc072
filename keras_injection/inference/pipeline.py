"""The text pipeline that every interface uses.

    mask spans → split sentences → truecase → search → verify → repair → restore

The guarantees come from verification and repair, which need no help from the model.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from keras_injection.decoding.config import SearchConfig
from keras_injection.inference.protection import SegmentTranslator
from keras_injection.inference.results import (
    Hypothesis,
    ProtectionCounts,
    Translation,
    TranslationRequest,
)
from keras_injection.inference.segments import Segment, SourceLanguage, create_segments
from keras_injection.inference.source_languages import describe_source_language
from keras_injection.inference.text_engine import TextEngine, join_hypotheses
from keras_injection.text.alphabet import remove_invisible_characters
from keras_injection.text.masking import MARKER, mask_spans
from keras_injection.text.normalization import normalize_text
from keras_injection.text.segmentation import join_segments, split_sentences


class TranslationPipeline:
    def __init__(self, text_engine: TextEngine, uses_placeholders: bool) -> None:
        self._text_engine = text_engine
        self._segment_translator = SegmentTranslator(
            text_engine.search_texts, text_engine.score_texts, uses_placeholders
        )
        # With its count of seen tokens, which `fit` can raise.
        self._source_languages: dict[str | None, tuple[int, SourceLanguage]] = {}

    def translate_directly(
        self, requests: Sequence[TranslationRequest], config: SearchConfig
    ) -> list[Translation]:
        """The translation of each request. Duplicates are searched once.

        A text that is already in the target language, or has no letters, is returned unchanged.
        """
        pending = [
            request
            for request in dict.fromkeys(requests)
            if request.source != request.target
            and (request.text if config.bare else any(map(str.isalpha, request.text)))
        ]
        translate = self._translate_bare if config.bare else self._translate_protected
        results = dict(zip(pending, translate(pending, config), strict=True))
        return [
            results.get(request) or Translation([Hypothesis(request.text, 0.0)], ProtectionCounts())
            for request in requests
        ]

    def translate_via_pivot(
        self, requests: Sequence[TranslationRequest], config: SearchConfig
    ) -> list[Translation]:
        """Translates into the pivot language and then from it, unless a side already is the pivot.

        The scores are those of the second translation, and the counts are sums over both.
        """
        pivot = self._text_engine.pivot_language
        pivoted_requests = [
            request
            for request in requests
            if request.source not in (None, pivot, request.target) and request.target != pivot
        ]
        first_translations = self.translate_directly(
            [request._replace(target=pivot) for request in pivoted_requests],
            replace(config, n_best=1),
        )
        first_steps = dict(zip(pivoted_requests, first_translations, strict=True))
        second_requests = [
            request._replace(text=normalize_text(step.hypotheses[0].text), source=pivot)
            if (step := first_steps.get(request))
            else request
            for request in requests
        ]
        return [
            Translation(hypotheses, ProtectionCounts.add_all([counts, step.counts]))
            if (step := first_steps.get(request))
            else Translation(hypotheses, counts)
            for request, (hypotheses, counts) in zip(
                requests, self.translate_directly(second_requests, config), strict=True
            )
        ]

    def _translate_bare(
        self, requests: Sequence[TranslationRequest], config: SearchConfig
    ) -> list[Translation]:
        sentences_by_request = [
            [request._replace(text=text) for text in _split_line(request.text, request, config)]
            for request in requests
        ]
        all_sentences = [sentence for sentences in sentences_by_request for sentence in sentences]
        n_best_lists = iter(self._text_engine.search_texts(all_sentences, config))
        translations = []
        for request, sentences in zip(requests, sentences_by_request, strict=True):
            join_texts = functools.partial(join_segments, language=request.target)
            hypotheses = join_hypotheses(list(islice(n_best_lists, len(sentences))), join_texts)
            # A model with non-finite weights has no hypothesis.
            counts = ProtectionCounts(untranslated_segments=int(not hypotheses))
            translations.append(Translation(hypotheses or [Hypothesis(request.text, 0.0)], counts))
        return translations

    def _translate_protected(
        self, requests: Sequence[TranslationRequest], config: SearchConfig
    ) -> list[Translation]:
        languages = {code: self._get_source_language(code) for code in {r.source for r in requests}}
        segments_by_request = [
            list(_segment_line(request, languages[request.source], config)) for request in requests
        ]
        translations = self._segment_translator.translate_segments(
            [segment for segments in segments_by_request for segment in segments], config
        )
        return [_join_translations(segments, translations) for segments in segments_by_request]

    def _get_source_language(self, code: str | None) -> SourceLanguage:
        """A missing `code` gets the tokens of all languages."""
        engine = self._text_engine.engine
        seen_tokens, vocabulary = engine.shortlists.seen_tokens, engine.vocabulary
        is_seen = seen_tokens[vocabulary.languages.index(code)] if code else seen_tokens.any(axis=0)
        seen_count = int(np.count_nonzero(is_seen))
        if code not in self._source_languages or self._source_languages[code][0] != seen_count:
            language = describe_source_language(
                code or self._text_engine.pivot_language,
                is_seen,
                vocabulary,
                self._text_engine.tokenizer,
            )
            self._source_languages[code] = seen_count, language
        return self._source_languages[code][1]


def _split_line(text: str, request: TranslationRequest, config: SearchConfig) -> list[str]:
    return split_sentences(text, request.source) if config.split_sentences else [text]


def _segment_line(
    request: TranslationRequest, language: SourceLanguage, config: SearchConfig
) -> Iterator[Segment]:
    """The segments of a line. Their translations, concatenated, are the line's."""
    text = normalize_text(remove_invisible_characters(request.text))
    masked = mask_spans(text, [re.compile(config.protect)] if config.protect else [])
    separator, offset = join_segments(["", ""], request.target), 0
    for sentence in masked.distribute_spans(_split_line(masked.template, request, config)):
        start = masked.template.index(sentence.template, offset)
        # As in `</p><p>`: no space is added beside a span that had none.
        is_attached = start == offset and MARKER in masked.template[max(start - 1, 0) : start + 1]
        first, *others = create_segments(sentence, language, request.target)
        yield (
            replace(first, prefix=separator + first.prefix) if start and not is_attached else first
        )
        yield from others
        offset = start + len(sentence.template)


def _join_translations(
    segments: Sequence[Segment], translations: dict[Segment, Translation]
) -> Translation:
    if len(segments) == 1:
        return translations[segments[0]]
    n_best_lists, counts = zip(*map(translations.__getitem__, segments), strict=True)
    hypotheses = join_hypotheses(
        n_best_lists, "".join, [bool(segment.text) for segment in segments]
    )
    return Translation(hypotheses, ProtectionCounts.add_all(counts))
