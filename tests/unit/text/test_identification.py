import pytest

from keras_injection.text.identification import LanguageEvidence, LanguageIdentifier

ENGLISH = "We are walking in the park."
GERMAN = ["Der Hund läuft über die Wiese.", "Die Katze schläft heute auf dem großen Sofa."]


@pytest.fixture(scope="module")
def identifier():
    return LanguageIdentifier(["en", "zh-Hans", "zh-Hant", "nb", "qaa"])


def test_classifier_label_is_mapped_to_language_code(identifier):
    scores = identifier.score_languages("Jeg liker ikke å gå på ski om vinteren.")
    assert max(scores, key=scores.get) == "nb"


def test_digits_have_no_language(identifier):
    assert identifier.score_languages("12 345") == {}


def test_script_variants_match_each_other_but_not_other_languages(identifier):
    assert not identifier.contradicts_language("我們今天下午去公園散步。", "zh-Hant")
    assert identifier.contradicts_language(ENGLISH, "zh-Hant")


def test_private_use_code_is_unsupported(identifier):
    assert identifier.supports_language("zh-Hant")
    assert not identifier.supports_language("qaa")


def test_identifiers_do_not_share_language_restrictions(identifier):
    german_scores = LanguageIdentifier(["de", "fr"]).score_languages(GERMAN[0])
    english_scores = identifier.score_languages(ENGLISH)
    assert set(german_scores) == {"de", "fr"}
    assert max(german_scores, key=german_scores.get) == "de"
    assert max(english_scores, key=english_scores.get) == "en"


def test_language_support_depends_on_script():
    codes = ["hi", "hi-Latn", "sr-Latn"]
    identifier = LanguageIdentifier(["en", *codes])
    assert [identifier.supports_language(code) for code in codes] == [True, False, True]


def test_only_supported_language_can_be_contradicted():
    identifier = LanguageIdentifier(["en", "hi", "hi-Latn", "sr-Latn"])
    assert identifier.contradicts_language("aap aaj kya kar rahe hain", "hi")
    assert not identifier.contradicts_language("aap aaj kya kar rahe hain", "hi-Latn")


def test_evidence_excludes_only_other_supported_languages():
    evidence = LanguageEvidence(GERMAN)
    assert [evidence.excludes_language(code) for code in ("fr", "de", "qaa")] == [
        True,
        False,
        False,
    ]


def test_clear_language_requires_min_sentence_count():
    evidence = LanguageEvidence(GERMAN)
    assert [evidence.find_clear_language(count) for count in (2, 3)] == ["de", None]


def test_placeholders_and_numbers_are_not_evidence():
    evidence = LanguageEvidence(["%s: %d", "<b>{name}</b>", "--output_dir /usr/bin", "12"])
    assert evidence.find_clear_language(0) is None
    assert not evidence.favors_language("en")
    assert not evidence.excludes_language("en")
