"""Translation metrics: corpus-level BLEU and chrF from sacreBLEU, and the off-target rate."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import sacrebleu
from sacrebleu.significance import PairedTest

from keras_injection.text.identification import LanguageIdentifier
from keras_injection.text.languages import get_script
from keras_injection.text.normalization import normalize_text

# sacreBLEU's default tokenizer, `13a`, splits at spaces, which scores `th` and `zh-TW` near 0.
_BLEU_TOKENIZER_BY_SCRIPT = {
    **dict.fromkeys(["Hans", "Hant", "Hani"], "zh"),
    "Jpan": "ja-mecab",
    **dict.fromkeys(["Kore", "Hang"], "ko-mecab"),
    **dict.fromkeys(["Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Java", "Bali", "Yiii"], "char"),
}


class Score(NamedTuple):
    """A score from 0 to 100, and the sacreBLEU signature that reproduces it."""

    score: float
    signature: str


class PairedScores(NamedTuple):
    """One metric's result of a paired test. The fields are keys of scores.json."""

    baseline: float
    difference: float  # The tested system's score minus `baseline`.
    p_value: float
    signature: str


class ReferenceScorer:
    """Scores any number of outputs against `references`, whose n-grams are extracted once."""

    def __init__(self, references: Sequence[str], language: str) -> None:
        self.references, self.language = references, language
        self._bleu, self._chrf = _create_bleu(references, language), _Chrf(references)

    def compute_bleu(self, hypotheses: Sequence[str]) -> Score:
        return _compute_corpus_score(self._bleu, hypotheses)

    def compute_chrf(self, hypotheses: Sequence[str]) -> tuple[Score, list[float]]:
        """The corpus's chrF, and each sentence's."""
        return self._chrf.score_corpus_and_sentences(hypotheses)

    def run_paired_test(
        self, hypotheses: Sequence[str], baseline_hypotheses: Sequence[str]
    ) -> dict[str, PairedScores]:
        """sacreBLEU's paired bootstrap resampling (Koehn 2004), for "bleu" and "chrf"."""
        metrics = {"bleu": self._bleu, "chrf": self._chrf}
        systems = [("baseline", baseline_hypotheses), ("tested", hypotheses)]
        signatures, columns = PairedTest(systems, metrics, references=None, test_type="bs")()
        results = {}
        for name, (column, signature) in zip(metrics, signatures.items(), strict=True):
            baseline, tested = cast(list[Any], columns[column])
            difference = float(tested.score - baseline.score)
            # sacreBLEU counts only strictly larger differences, so equal outputs would get the
            # smallest p-value. So would a single sentence, all of whose resamples are equal.
            p_value = float(tested.p_value) if difference and len(hypotheses) > 1 else 1.0
            results[name] = PairedScores(float(baseline.score), difference, p_value, str(signature))
        return results


def compute_bleu(hypotheses: Sequence[str], references: Sequence[str], language: str) -> Score:
    """Computes BLEU with the tokenizer for the script of the target `language`."""
    return _compute_corpus_score(_create_bleu(references, language), hypotheses)


def compute_chrf(hypotheses: Sequence[str], references: Sequence[str]) -> Score:
    return _compute_corpus_score(_Chrf(references), hypotheses)


def compute_off_target_rate(
    lines: Sequence[str], language: str, identifier: LanguageIdentifier
) -> float | None:
    """Returns the fraction of `lines` that are identified as a language other than `language`.

    Returns None if `identifier` does not support `language`.
    """
    if not identifier.supports_language(language):
        return None
    return sum(identifier.contradicts_language(line, language) for line in lines) / len(lines)


class _Chrf(sacrebleu.CHRF):
    def __init__(self, references: Sequence[str]) -> None:
        super().__init__(references=_normalize_references(references))

    def score_corpus_and_sentences(self, hypotheses: Sequence[str]) -> tuple[Score, list[float]]:
        """`corpus_score` and every `sentence_score`, from one extraction of the n-grams."""
        statistics = self._extract_corpus_statistics(hypotheses, None)
        score = Score(self._aggregate_and_compute(statistics).score, str(self.get_signature()))
        return score, [self._aggregate_and_compute([row]).score for row in statistics]


def _create_bleu(references: Sequence[str], language: str) -> sacrebleu.BLEU:
    tokenizer = _BLEU_TOKENIZER_BY_SCRIPT.get(get_script(language), "13a")
    return sacrebleu.BLEU(
        tokenize=tokenizer, force=True, references=_normalize_references(references)
    )


def _normalize_references(references: Sequence[str]) -> list[list[str]]:
    """Hypotheses are in NFC, so they would never match a reference with decomposed characters."""
    return [[normalize_text(line) for line in references]]


def _compute_corpus_score(
    metric: sacrebleu.BLEU | sacrebleu.CHRF, hypotheses: Sequence[str]
) -> Score:
    return Score(metric.corpus_score(hypotheses, None).score, str(metric.get_signature()))
