"""Translates segments so that their spans and numbers survive: search, verify, repair, restore."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from keras_injection.decoding.config import SearchConfig
from keras_injection.inference.repair import list_shortened_texts, repair_draft
from keras_injection.inference.results import (
    Hypothesis,
    ProtectionCounts,
    Translation,
    TranslationRequest,
)
from keras_injection.inference.segments import Segment
from keras_injection.inference.verification import (
    Draft,
    create_draft,
    is_overgrown,
    is_valid,
    restore_text,
)
from keras_injection.text.masking import PLACEHOLDER, separate_placeholders
from keras_injection.text.normalization import normalize_text


class _Variant(NamedTuple):
    """One way to show a segment to the model."""

    text: str
    exposed_indices: frozenset[int]


class _Attempt(NamedTuple):
    """The result of searching one variant."""

    drafts: list[Draft]
    valid_drafts: list[Draft]


@dataclass(frozen=True)
class SegmentTranslator:
    """
    Attributes:
        search: The n best hypotheses of each request, from the bare model.
        score: The log-probability of each translation given its request.
        has_placeholders: Whether the model was trained to copy placeholder tokens.
    """

    search: Callable[[Sequence[TranslationRequest], SearchConfig], list[list[Hypothesis]]]
    score: Callable[[Sequence[TranslationRequest], Sequence[str]], Sequence[float]]
    has_placeholders: bool

    def translate_segments(
        self, segments: Sequence[Segment], config: SearchConfig
    ) -> dict[Segment, Translation]:
        """Each segment's valid hypotheses. Only the few that fail are searched again."""
        translations = {
            segment: Translation([Hypothesis(segment.prefix, 0.0)], ProtectionCounts())
            for segment in segments
            if not segment.text
        }
        pending = [segment for segment in dict.fromkeys(segments) if segment.text]
        attempts = self._search_until_valid(pending, config)
        for segment in pending:
            chosen, counts = attempts[segment][-1].valid_drafts, ProtectionCounts()
            if not chosen:
                chosen, counts = self._repair_drafts(segment, attempts[segment][-1].drafts)
            if segment.items:
                counts = counts._replace(**_count_kept_items(segment, attempts[segment][0].drafts))
            scores: dict[str, float] = {}
            for draft in chosen[: config.n_best]:
                scores.setdefault(restore_text(segment, draft), draft.score)
            translations[segment] = Translation(
                [Hypothesis(*item) for item in scores.items()], counts
            )
        return translations

    def _list_variants(self, segment: Segment) -> list[_Variant]:
        """The most natural input first. Each later one is more likely to keep the items."""
        all_indices = frozenset(range(len(segment.items)))
        with_numbers = segment.expose_items(segment.number_indices)
        if self.has_placeholders:
            variants = [
                _Variant(separate_placeholders(with_numbers), segment.number_indices),
                _Variant(separate_placeholders(segment.text), frozenset()),
            ]
        else:  # The second variant has no spans, and repair inserts them.
            variants = [
                _Variant(segment.expose_items(all_indices), all_indices),
                _Variant(
                    normalize_text(PLACEHOLDER.sub(" ", with_numbers).replace(" .", ".")),
                    segment.number_indices,
                ),
            ]
        return list(dict.fromkeys(variants))

    def _search_until_valid(
        self, segments: Sequence[Segment], config: SearchConfig
    ) -> dict[Segment, list[_Attempt]]:
        """Tries each variant, and then each again with the full beam, until a draft is valid."""
        attempts: dict[Segment, list[_Attempt]] = {segment: [] for segment in segments}
        failed = {segment: self._list_variants(segment) for segment in segments}
        variant_count = max(map(len, failed.values()), default=0)
        configs = dict.fromkeys([config, replace(config, n_best=config.beam_size)])
        for attempt_config, index in itertools.product(configs, range(variant_count)):
            jobs = {s: variants[index] for s, variants in failed.items() if index < len(variants)}
            requests = [TranslationRequest(v.text, s.source, s.target) for s, v in jobs.items()]
            n_best_lists = self.search(requests, attempt_config)
            for (segment, variant), hypotheses in zip(jobs.items(), n_best_lists, strict=True):
                drafts = [
                    create_draft(segment, *hypothesis, variant.exposed_indices)
                    for hypothesis in hypotheses
                ]
                valid_drafts = [draft for draft in drafts if is_valid(segment, draft)]
                attempts[segment].append(_Attempt(drafts, valid_drafts))
                if valid_drafts:
                    del failed[segment]
        return attempts

    def _repair_drafts(
        self, segment: Segment, drafts: list[Draft]
    ) -> tuple[list[Draft], ProtectionCounts]:
        """A repair of the first of the invalid `drafts` that allows one; else the source."""
        if drafts and is_overgrown(segment, drafts[0].text):
            drafts = self._shorten_drafts(segment, drafts)
        if repaired := next(filter(None, (repair_draft(segment, draft) for draft in drafts)), None):
            return [repaired], ProtectionCounts(repaired_segments=1)
        return [Draft(segment.text, 0.0, {})], ProtectionCounts(untranslated_segments=1)

    def _shorten_drafts(self, segment: Segment, drafts: list[Draft]) -> list[Draft]:
        """The words of overgrown drafts that best explain the source, by the reverse direction."""
        texts = list_shortened_texts(segment, (draft.text for draft in drafts))
        source_text = normalize_text(PLACEHOLDER.sub("", segment.text))
        requests = [TranslationRequest(text, segment.target, segment.source) for text in texts]
        scores = self.score(requests, [source_text] * len(texts))
        ranked = sorted(zip(scores, texts, strict=True), reverse=True)
        return [Draft(text, drafts[0].score, {}) for _, text in ranked]


def _count_kept_items(segment: Segment, drafts: list[Draft]) -> dict[str, int]:
    """How many items the model's first choice kept exactly once, with no other help."""
    indices = drafts[0].item_indices if drafts else []
    kept = {index for index in range(len(segment.items)) if indices.count(index) == 1}
    return {
        "numbers": len(segment.number_indices),
        "kept_numbers": len(kept & segment.number_indices),
        "spans": len(segment.items) - len(segment.number_indices),
        "kept_spans": len(kept - segment.number_indices),
    }
