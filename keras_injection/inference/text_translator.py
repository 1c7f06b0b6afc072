"""The text methods that the Keras model and the Keras-free model share."""

from collections.abc import Iterable, Sequence
from typing import Any

from keras_injection.batching.sequences import TokenizedPairs
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.interface import SearchEngine
from keras_injection.inference.pipeline import TranslationPipeline
from keras_injection.inference.requests import Languages, RequestBuilder, normalize_texts
from keras_injection.inference.results import Hypothesis, Translation, warn_of_untranslated
from keras_injection.inference.text_engine import TextEngine
from keras_injection.strategy import TagStrategy
from keras_injection.text.languages import Direction
from keras_injection.text.tokenizer import Tokenizer


class TextTranslator:
    """The base class of `Translator` and `CpuTranslator`. Its methods are thread-safe.

    `source` and `target` take one language, in any spelling, or a list with one per text. A
    `source` that is required and not given is detected. `**search` takes the fields of
    `SearchConfig`, such as `beam_size` and `exact`. Every list argument accepts any iterable.

    `Translator` describes the attributes.
    """

    def translate(
        self,
        texts: Iterable[str],
        source: Languages = None,
        target: Languages = None,
        pivot: bool = False,
        **search: Any,
    ) -> list[str]:
        """One translation per text, in order. With `pivot`, through the pivot language."""
        n_best_lists = self.translate_n_best(texts, source, target, 1, pivot, **search)
        return [best.text for (best,) in n_best_lists]

    def translate_n_best(
        self,
        texts: Iterable[str],
        source: Languages = None,
        target: Languages = None,
        n_best: int = 5,
        pivot: bool = False,
        **search: Any,
    ) -> list[list[Hypothesis]]:
        """Up to `n_best` translations of each text, with their scores, best first."""
        translations = self.translate_with_counts(texts, source, target, n_best, pivot, **search)
        warn_of_untranslated(sum(counts.untranslated_segments for _, counts in translations))
        return [list(hypotheses) for hypotheses, _ in translations]

    def translate_with_counts(
        self,
        texts: Iterable[str],
        source: Languages = None,
        target: Languages = None,
        n_best: int = 1,
        pivot: bool = False,
        **search: Any,
    ) -> list[Translation]:
        """Each text's hypotheses, and counts of what the model kept and what needed repair."""
        search.setdefault("beam_size", max(SearchConfig.beam_size, n_best))
        config = SearchConfig(n_best=n_best, **search)
        needs_source = pivot or self.strategy.needs_source
        requests = self._request_builder.build_requests(texts, source, target, needs_source)
        if pivot:
            return self._pipeline.translate_via_pivot(requests, config)
        return self._pipeline.translate_directly(requests, config)

    def translate_to_all(
        self,
        texts: Iterable[str],
        source: Languages = None,
        targets: Iterable[str] | None = None,
        pivot: bool = False,
        **search: Any,
    ) -> dict[str, list[str]]:
        """The translations into each of `targets`; by default, into every language."""
        if isinstance(targets, str):
            targets = [targets]
        codes = list(() if targets is None else targets) or self.languages
        texts, sources = self._request_builder.collect_inputs(texts, source)
        return {code: self.translate(texts, sources, code, pivot, **search) for code in codes}

    def tokenize_pairs(
        self,
        texts: Iterable[str],
        translations: Iterable[str],
        source: Languages = None,
        target: Languages = None,
    ) -> TokenizedPairs:
        """Normalizes and tokenizes sentence pairs, for `engine`."""
        needs_source = self.strategy.needs_source
        requests = self._request_builder.build_requests(texts, source, target, needs_source)
        return self._text_engine.tokenize_pairs(requests, normalize_texts(translations))

    def _set_metadata(
        self,
        languages: Sequence[str],
        strategy: TagStrategy | str,
        hub_language: str,
        max_source_length: int,
        supervised: Iterable[Sequence[str]],
        uses_placeholders: bool,
    ) -> None:
        self.languages = tuple(languages)
        self.strategy = TagStrategy.parse(strategy)
        self.hub_language = hub_language
        self.max_source_length = max_source_length
        self.supervised = frozenset(Direction(*direction) for direction in supervised)
        self.uses_placeholders = uses_placeholders

    def _build_pipeline(self, engine: SearchEngine) -> None:
        self.vocabulary = engine.vocabulary
        self.tokenizer = Tokenizer(engine.vocabulary.proto)
        self._request_builder = RequestBuilder(self.languages)
        self._text_engine = TextEngine(
            engine, self.tokenizer, self.hub_language, self.max_source_length
        )
        self._pipeline = TranslationPipeline(self._text_engine, self.uses_placeholders)
