"""Exports of an untrained model whose most probable token is always a placeholder."""

import ctranslate2
import numpy as np
import pytest
import tensorflow as tf
import transformers

from keras_injection import ExportConfig, export_model
from keras_injection.decoding.rules import get_suppressed_token_ids
from keras_injection.text.vocabulary import PLACEHOLDERS
from support.models import build_random_model

PLACEHOLDER_IDS = range(8, 24)


@pytest.fixture(scope="module")
def biased_model(corpus):
    model = build_random_model(corpus)
    embeddings = np.array(model.backbone.embeddings)
    # One of each two opposite embeddings has a large positive logit.
    embeddings[8:16] *= 50
    embeddings[16:24] = -embeddings[8:16]
    model.backbone.embeddings.assign(embeddings)
    return model


@pytest.fixture
def export_as(biased_model, tmp_path):
    def export_biased_model(format_name):
        biased_model.save(tmp_path / "model.keras")
        options = {"format": format_name, "source": "en", "target": "fr"}
        return export_model(
            ExportConfig(model=tmp_path / "model.keras", output=tmp_path / "export", **options)
        )

    return export_biased_model


def test_only_exports_suppress_placeholders(corpus):
    export_ids = get_suppressed_token_ids(corpus.vocabulary, allow_placeholders=False)
    assert export_ids == [0, 1, 2, 4, 5, 6, 7, *PLACEHOLDER_IDS]
    assert get_suppressed_token_ids(corpus.vocabulary) == [0, 1, 2, 4, 5, 6, 7]


def test_hugging_face_export_generates_no_placeholder(export_as):
    directory = export_as("huggingface")
    inputs = transformers.AutoTokenizer.from_pretrained(directory)("dog", return_tensors="pt")
    bart = transformers.AutoModelForSeq2SeqLM.from_pretrained(directory)
    assert bart.generate(**inputs, max_length=8, bad_words_ids=[[0]])[0, 2] in PLACEHOLDER_IDS
    assert set(bart.generate(**inputs, max_length=8)[0].tolist()).isdisjoint(PLACEHOLDER_IDS)


@pytest.mark.parametrize("text", ["dog runs under house", "<de> 龍 dog, 😀 %s"])
def test_hugging_face_tokenizer_gives_the_same_ids(export_as, biased_model, text):
    tokenizer = transformers.AutoTokenizer.from_pretrained(export_as("huggingface"))
    assert [tokenizer(text).input_ids[2:-1]] == biased_model.tokenizer.tokenize([text])


def test_ctranslate2_export_generates_no_placeholder(export_as):
    translator = ctranslate2.Translator(str(export_as("ctranslate2")))
    [result] = translator.translate_batch(
        [["<en>", "<fr>", "▁dog", "</s>"]], [["<fr>"]], min_decoding_length=4, max_decoding_length=8
    )
    assert set(result.hypotheses[0]).isdisjoint(PLACEHOLDERS)


def test_saved_model_generates_no_placeholder(export_as):
    saved_model = tf.saved_model.load(export_as("saved_model"))
    [translation] = saved_model.translate(["dog"], "en", "fr")["translation"].numpy()
    assert translation
    assert set(translation.decode()).isdisjoint(PLACEHOLDERS)
