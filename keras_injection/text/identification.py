"""Offline language identification with `py3langid`, for one text or for a corpus sample."""

import copy
import functools
import re
import threading
from collections.abc import Iterable, Sequence

import numpy as np
from py3langid import langid

from keras_injection.text.languages import get_base_language, get_script

# The classifier's labels that differ from the language's standard code.
_LABEL_BY_CODE = {"nb": "no", "fil": "tl", "ki": "kik", "gn": "gug", "bik": "bcl", "kok": "gom"}
_CODE_BY_LABEL = {label: code for code, label in _LABEL_BY_CODE.items()}
# The script that the classifier supports in addition to a language's default script.
_SECONDARY_SCRIPTS = {"zh": "Hant", "yue": "Hans", "sr": "Latn", "uz": "Cyrl", "ko": "Hang"}
# Groups of labels that the classifier confuses on natural text. Each group is named for its first
# label, which is the most common.
_CONFUSABLE_GROUPS = (
    "en pcm", "ar ary arz", "zh yue wuu", "hr bs sr", "id ms", "no nn", "he hbo", "el grc",
    "es ext an", "it vec lij", "ht gcf gcr", "uz uzs", "ku sdh", "lv ltg", "zu xh", "st nso",
)  # fmt: skip
_GROUP_BY_LABEL = {
    label: group.split()[0] for group in _CONFUSABLE_GROUPS for label in group.split()
}
# An ASCII token that is a placeholder, markup, a command-line option or a path, not a word.
_NON_WORD_PATTERN = re.compile(r"(?<![!-~])(?=[!-~]*?(?:[%<>{}=/\\$@\d]|--|\w_\w))[!-~]+")
# Only this prefix of each sentence in a sample is classified.
_MAX_CHARACTERS = 200
# `score_languages` classifies only this prefix of a text.
_MAX_SCORED_CHARACTERS = 1000
# A sentence is clearly in a language if the log-likelihood margin exceeds this value.
_CLEAR_MARGIN = 5.0
# A sample's language must rank first on `_MIN_TOP_RANK_FRACTION` of its sentences, and exceed
# `_CLEAR_MARGIN` on `_MIN_CLEAR_FRACTION` of them.
_MIN_TOP_RANK_FRACTION, _MIN_CLEAR_FRACTION = 0.5, 0.2
# Minimum median margin over the sixth-best group, relative to the language's log-likelihood.
# Natural text gives 0.14 or more, and pseudowords less than 0.09.
_MIN_RELATIVE_MARGIN = 0.11
# A language is excluded if it loses by `_CLEAR_MARGIN` on more than this fraction of sentences.
_EXCLUSION_FRACTION = 0.8

_MODEL_LOCK = threading.Lock()


class LanguageIdentifier:
    """A `py3langid` classifier restricted to `languages`.

    It cannot distinguish regional variants of a language, so they match each other. A language in
    an unsupported script, such as `hi-Latn`, is unsupported.

    >>> LanguageIdentifier(["en", "de"]).contradicts_language("Ein Hund läuft weg.", "en")
    True
    """

    def __init__(self, languages: Sequence[str]) -> None:
        self._classifier = copy.copy(load_identifier_model())
        self._code_by_label: dict[str, str] = {}
        for code in languages:
            if label := _get_label(code):
                self._code_by_label.setdefault(label, code)
        if self._code_by_label:
            self._classifier.set_languages(list(self._code_by_label))

    def supports_language(self, code: str) -> bool:
        return _get_label(code) in self._code_by_label

    def score_languages(self, text: str) -> dict[str, float]:
        """Returns the log-likelihood of the words of `text` for each code, or {} without features.

        Variants with the same label share one entry, under the first of their codes.
        """
        words = _NON_WORD_PATTERN.sub(" ", text[:_MAX_SCORED_CHARACTERS]).replace("\ufffc", " ")
        if not self._code_by_label or not _contains_letter(words):
            return {}
        ranking = self._classifier.rank(f" {words.lower()} ")
        if ranking[0][1] <= langid.RAW_FLOOR:
            return {}
        return {self._code_by_label[label]: score for label, score in ranking}

    def get_scored_code(self, code: str) -> str:
        """Returns the key of `score_languages` that represents the supported language `code`."""
        return self._code_by_label[_get_label(code) or code]

    def contradicts_language(self, text: str, code: str, margin: float = 0.0) -> bool:
        """Whether another language's log-likelihood on `text` exceeds `code`'s by `margin`."""
        if not self.supports_language(code) or not _contains_letter(text):
            return False
        scores = dict(self._classifier.rank(text))
        return max(scores.values()) - scores[_get_label(code)] > margin


class LanguageEvidence:
    """The log-likelihoods of a sample of sentences under all of the classifier's languages.

    >>> evidence = LanguageEvidence(["Ein Hund läuft über die Wiese.", "Die Katze schläft."])
    >>> evidence.favors_language("de-AT"), evidence.favors_language("en")
    (True, False)
    >>> evidence.find_clear_language(min_sentence_count=2)
    'de'
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._groups = _list_groups()
        cleaned_texts = (_NON_WORD_PATTERN.sub(" ", text[:_MAX_CHARACTERS]) for text in texts)
        rows = [self._score_groups(text) for text in cleaned_texts if _contains_letter(text)]
        scores = np.array(rows).reshape(-1, len(self._groups))
        self._scores = scores[scores.max(1) > langid.RAW_FLOOR]  # (sentences, groups)

    def favors_language(self, code: str) -> bool:
        """Whether `code` has the highest total log-likelihood over the sample."""
        return bool(len(self._scores)) and self._get_best_index() == self._get_group_index(code)

    def excludes_language(self, code: str) -> bool:
        """Whether nearly every sentence is clearly in a language other than `code`."""
        if (index := self._get_group_index(code)) is None or not len(self._scores):
            return False
        deficits = self._scores.max(1) - self._scores[:, index]
        return bool(np.mean(deficits > _CLEAR_MARGIN) > _EXCLUSION_FRACTION)

    def find_clear_language(self, min_sentence_count: int) -> str | None:
        """Returns the majority language, if it is clear in at least `min_sentence_count` sentences.

        Text in an unsupported language is classified under many different labels, and gives None.
        """
        if not len(self._scores):
            return None
        best_index = self._get_best_index()
        best_scores = self._scores[:, best_index]
        margins = best_scores - np.delete(self._scores, best_index, 1).max(1)
        clear_count = np.sum(margins > _CLEAR_MARGIN)
        required_count = max(min_sentence_count, _MIN_CLEAR_FRACTION * len(margins))
        if clear_count < required_count or np.mean(margins > 0) < _MIN_TOP_RANK_FRACTION:
            return None
        relative_margins = np.sort(self._scores)[:, -6] / best_scores - 1
        if np.median(relative_margins) < _MIN_RELATIVE_MARGIN:
            return None
        label = self._groups[best_index]
        return _CODE_BY_LABEL.get(label, label)

    def _score_groups(self, text: str) -> list[float]:
        """Returns the maximum log-likelihood of `text` over the labels of each group."""
        scores: dict[str, float] = {}
        for label, score in load_identifier_model().rank(text):  # In descending order of score.
            scores.setdefault(_GROUP_BY_LABEL.get(label, label), score)
        return [scores[group] for group in self._groups]

    def _get_best_index(self) -> int:
        return int(self._scores.sum(0).argmax())

    def _get_group_index(self, code: str) -> int | None:
        label = _get_label(code)
        return self._groups.index(_GROUP_BY_LABEL.get(label, label)) if label else None


def is_identifiable(code: str) -> bool:
    """Whether the classifier supports the language of `code` in the script of `code`."""
    return _get_label(code) is not None


def load_identifier_model() -> langid.LanguageIdentifier:
    """Returns the shared, unrestricted classifier, which the first call reads from disk.

    It is thread-safe, so a background thread can preload the model: other callers wait for it.
    """
    with _MODEL_LOCK:
        return _read_identifier_model()


def _contains_letter(text: str) -> bool:
    return any(map(str.isalpha, text))


@functools.cache
def _get_label(code: str) -> str | None:
    """Returns the classifier's label for `code`, or None if it is unsupported."""
    language = get_base_language(code)
    if language != code:
        supported_scripts = get_script(language), _SECONDARY_SCRIPTS.get(language)
        if get_script(code) not in supported_scripts:
            return None
    label = _LABEL_BY_CODE.get(language, language)
    return label if label in load_identifier_model().labels else None


@functools.cache
def _list_groups() -> list[str]:
    return sorted({_GROUP_BY_LABEL.get(label, label) for label in load_identifier_model().labels})


@functools.cache
def _read_identifier_model() -> langid.LanguageIdentifier:
    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE)
