import io

import pytest

from keras_injection import Hypothesis, TagStrategy, UserError
from keras_injection.inference import streaming
from keras_injection.inference.config import TranslateConfig
from keras_injection.inference.results import ProtectionCounts, Translation


class StubTranslator:
    languages = ("de", "en")
    strategy = TagStrategy.parse("T-T/0-0")

    def translate_with_counts(self, texts, sources, targets, **options):
        return [
            Translation(
                [Hypothesis(ascii(text), 0.0)],
                ProtectionCounts(untranslated_segments=text.count("fallback")),
            )
            for text in texts
        ]


@pytest.fixture(autouse=True)
def stub_model(monkeypatch):
    monkeypatch.setattr(streaming, "load_model", lambda *_: StubTranslator())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffa b\r\n\r\nc\u2028d\n \ne\rf", b"'a b\\r'\n\n'c\\u2028d'\n\n'e\\rf'\n"),
        ("", b""),
    ],
)
def test_only_line_feed_ends_a_line_across_read_boundaries(text, expected, monkeypatch):
    monkeypatch.setattr(streaming, "_READ_BUFFER_BYTES", 2)
    writer = io.BytesIO()
    streaming.translate_stream(TranslateConfig(target=("de",)), io.BytesIO(text.encode()), writer)
    assert writer.getvalue() == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"en\tde\tgr\xfcn", "Line 2 is not UTF-8"),
        (b"en\tsv\tdog", "Line 2: Unknown target language"),
        (b"dog", "Line 2: --per_row needs"),
        (b"x" * 2**21, "line 2 has more"),
    ],
    ids=["encoding", "language", "columns", "length"],
)
def test_invalid_line_raises_after_earlier_lines_are_written(line, message):
    reader, writer = io.BytesIO(b"en\tde\tdog\n" + line + b"\n"), io.BytesIO()
    with pytest.raises(UserError, match=message):
        streaming.translate_stream(TranslateConfig(per_row=True), reader, writer)
    assert writer.getvalue() == b"'dog'\n"


def test_untranslated_sentences_are_counted_once_for_the_stream(monkeypatch, caplog):
    monkeypatch.setattr(streaming, "_READ_BUFFER_BYTES", 4)
    reader = io.BytesIO(b"fallback\ndog\nfallback\n")
    streaming.translate_stream(TranslateConfig(target=("de",)), reader, io.BytesIO())
    assert caplog.messages == [
        "Sentences returned untranslated, because the model gave no usable translation: 2."
    ]
