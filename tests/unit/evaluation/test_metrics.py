import pytest
import sacrebleu

from keras_injection.evaluation.metrics import ReferenceScorer, compute_bleu, compute_chrf


@pytest.mark.parametrize(
    ("language", "tokenizer"),
    [
        ("de", "13a"),
        ("zh-TW", "zh"),
        ("zh-Hant", "zh"),
        ("ja", "ja-mecab"),
        ("ko", "ko-mecab"),
        ("th", "char"),
    ],
)
def test_bleu_tokenizer_follows_target_script(language, tokenizer):
    assert f"tok:{tokenizer}" in compute_bleu(["a"], ["a"], language).signature


def test_decomposed_reference_matches_composed_hypothesis():
    assert compute_chrf(["gr\xfcn"], ["gru\u0308n"]).score == 100


def test_reference_scorer_equals_sacrebleu():
    references, outputs = ["Ein Hund läuft schnell weg .", "Katze"], ["Ein Hund läuft weg .", ""]
    scorer = ReferenceScorer(references, "de")
    for hypotheses in (outputs, references[::-1]):
        chrf, sentence_chrf = scorer.compute_chrf(hypotheses)
        assert chrf.score == sacrebleu.corpus_chrf(hypotheses, [references]).score
        assert sentence_chrf == [
            sacrebleu.sentence_chrf(hypothesis, [reference]).score
            for hypothesis, reference in zip(hypotheses, references, strict=True)
        ]
        expected_bleu = sacrebleu.corpus_bleu(hypotheses, [references]).score
        assert scorer.compute_bleu(hypotheses).score == expected_bleu
