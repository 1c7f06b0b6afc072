"""Runs each export in its target library, and compares it with greedy search by `Translator`."""

import json
import re
import subprocess
import sys

import ctranslate2
import numpy as np
import pytest
import torch
import transformers
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from keras_injection import ExportConfig, UserError, export_model, load_translator
from keras_injection.models.architecture import Dimensions
from keras_injection.text.normalization import normalize_text
from support import toy_task
from support.commands import TIMEOUT_SECONDS, run_command
from support.models import build_random_model

TEXTS = toy_task.generate_sentences(20, seed=7)["en"]
UNEQUAL_DEPTHS = Dimensions(hidden_dim=32, num_encoder_layers=3, num_decoder_layers=1)

# Runs the model card's example, then the serving signature, with `keras_injection` unimportable.
SERVING_SCRIPT = """
import json, sys
sys.modules["keras_injection"] = None
texts, sources, targets = json.loads(sys.argv[1])
{model_card_example}
serve = model.signatures["serving_default"]
inputs = dict(text=tf.constant(texts), source=tf.constant(sources), target=tf.constant(targets))
outputs = [text.decode() for text in serve(**inputs)["translation"].numpy()]
try:
    serve(**inputs | dict(target=tf.constant("sv")))
except tf.errors.InvalidArgumentError as error:
    print(json.dumps([outputs, error.message]))
"""


def export_as(format_name, model_path, directory, **options):
    options = {"source": "en", "target": "fr", **options}
    return export_model(
        ExportConfig(model=model_path, format=format_name, output=directory, **options)
    )


def translate_greedily(model_path, texts, source="en", target="fr"):
    options = {"repetition_guard": False, "split_sentences": False, "exact": True}
    return load_translator(model_path).translate(texts, source, target, beam_size=1, **options)


def read_model_card_example(directory):
    """Returns the code in the model card, with greedy search and no definition of `texts`."""
    code = re.search(r"```python\n(.*?)```", (directory / "README.md").read_text(), re.DOTALL)[1]
    return code.replace('texts = ["Your text."]', "").replace("beam_size=5", "beam_size=1")


def run_model_card_example(directory, monkeypatch):
    monkeypatch.chdir(directory)
    namespace = {"texts": TEXTS}
    exec(read_model_card_example(directory), namespace)
    return namespace["translations"]


@pytest.fixture(scope="module")
def hugging_face_directory(model_path, tmp_path_factory):
    return export_as("huggingface", model_path, tmp_path_factory.mktemp("bart"))


@pytest.fixture(scope="module")
def exported_tokenizer(hugging_face_directory):
    return transformers.AutoTokenizer.from_pretrained(hugging_face_directory)


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("T-T/0-0", {}),
        ("ST-T/S-T", {}),
        ("0-0/ST-T", {"encoder_injected_layers": [1], "decoder_injected_layers": [0]}),
        ("ST-T/S-T", {"dimensions": UNEQUAL_DEPTHS}),
    ],
)
def test_logits_equal_hugging_face_bart(strategy, options, corpus, tmp_path):
    model = build_random_model(corpus, strategy, **options)
    model.save(tmp_path / "model.keras")
    directory = export_as("huggingface", tmp_path / "model.keras", tmp_path / "bart")
    bart = transformers.BartForConditionalGeneration.from_pretrained(directory).eval()
    inputs, _, _ = model.preprocess(TEXTS[:4], TEXTS[4:8], "en", "fr")
    source_ids, target_ids = (
        torch.tensor(inputs[f"{stack}_token_ids"]).long() for stack in ("encoder", "decoder")
    )
    outputs = bart(source_ids, attention_mask=source_ids > 0, decoder_input_ids=target_ids)
    padding_mask = target_ids.numpy() > 0
    np.testing.assert_allclose(
        model(inputs).numpy()[padding_mask],
        outputs.logits.detach().numpy()[padding_mask],
        atol=1e-4,
    )


def test_ctranslate2_scores_equal_ours_with_unequal_depths(corpus, tmp_path):
    model = build_random_model(corpus, "0-0/S-T", dimensions=UNEQUAL_DEPTHS)
    model.save(tmp_path / "model.keras")
    options = {"quantization": "float32"}
    directory = export_as("ctranslate2", tmp_path / "model.keras", tmp_path / "export", **options)
    source, target = (
        [model.vocabulary.pieces[token_id] for token_id in token_ids]
        for token_ids in model.tokenizer.tokenize(TEXTS[:2])
    )
    (result,) = ctranslate2.Translator(str(directory)).score_batch([[*source, "</s>"]], [target])
    # The export suppresses special tokens, which have a little probability in a random model.
    assert [sum(result.log_probs)] == pytest.approx(
        model.score(TEXTS[:1], TEXTS[1:2], "en", "fr"), rel=0.02
    )


@pytest.mark.parametrize("format_name", ["huggingface", "ctranslate2"])
def test_model_card_example_matches_greedy_search(
    each_model_path, format_name, tmp_path, monkeypatch
):
    directory = export_as(format_name, each_model_path, tmp_path / "export")
    expected = translate_greedily(each_model_path, TEXTS)
    assert run_model_card_example(directory, monkeypatch) == expected
    assert str(load_translator(each_model_path).strategy) in (directory / "README.md").read_text()


@pytest.mark.full
@pytest.mark.parametrize("format_name", ["huggingface", "ctranslate2"])
def test_both_decoder_tags_are_forced(format_name, trained_run, tmp_path, monkeypatch):
    model_path = trained_run("0-ST/0-0") / "model.keras"
    directory = export_as(format_name, model_path, tmp_path / "export")
    assert run_model_card_example(directory, monkeypatch) == translate_greedily(model_path, TEXTS)


def test_saved_model_serves_all_directions_without_keras_injection(each_model_path, tmp_path):
    directory = export_as("saved_model", each_model_path, tmp_path / "export")
    assert b"XlaDynamicUpdateSlice" not in (directory / "saved_model.pb").read_bytes()
    sentences = toy_task.generate_sentences(3, seed=7)
    requests = [
        (line, source, target)
        for source in sentences
        for target in sentences
        for line in sentences[source]
    ]
    requests += [("", "en", "de"), (" gru\u0308n\tHund  la\u0308uft\r\n", "DE", "en")]
    columns = list(zip(*requests, strict=True))
    script = SERVING_SCRIPT.format(model_card_example=read_model_card_example(directory))
    result = subprocess.run(
        [sys.executable, "-c", script, json.dumps(columns)],
        cwd=directory,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert result.returncode == 0, result.stderr.decode()
    translations, error_message = json.loads(result.stdout.splitlines()[-1])
    assert translations == translate_greedily(each_model_path, *columns)
    assert "Choose one of: de, en, fr" in error_message


@given(
    st.lists(st.sampled_from(["dog", "cat", " ", "\t", "\xa0", "u\u0308", "龍", "😀", "\u2028"]))
)
@example(["<de> dog </s> <0x41> <unk>"])
def test_exported_tokenizer_matches_sentencepiece(exported_tokenizer, model, fragments):
    text = "".join(fragments)
    (token_ids,) = model.tokenizer.tokenize([normalize_text(text)])
    tag_ids = model.vocabulary.tag_ids
    assert exported_tokenizer(text).input_ids == [tag_ids["en"], tag_ids["fr"], *token_ids, 3]
    assert exported_tokenizer.decode(token_ids) == normalize_text(text)


def test_hugging_face_model_card_lists_direction_in_metadata(hugging_face_directory):
    _, front_matter, _ = (hugging_face_directory / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(front_matter)["language"] == ["en", "fr"]


class TestInt8Command:
    @pytest.fixture(scope="class")
    @staticmethod
    def directory(tmp_path_factory):
        return tmp_path_factory.mktemp("int8") / "export"

    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def result(model_path, directory):
        flags = {"format": "ctranslate2", "source": "English", "target": "fra"}
        return run_command(
            "export", model=model_path, output=directory, quantization="int8", **flags
        )

    def test_stderr_is_empty(self, result):
        assert not result.stderr

    def test_direction_file_has_resolved_tags(self, directory):
        direction = json.loads((directory / "direction.json").read_text())
        assert direction["source_prefix"] + direction["source_suffix"] == ["<en>", "<fr>", "</s>"]

    def test_model_is_less_than_half_the_size(self, directory, model_path):
        assert (directory / "model.bin").stat().st_size < model_path.stat().st_size / 2

    def test_translations_mostly_match_float32(self, directory, model_path, monkeypatch):
        translations = run_model_card_example(directory, monkeypatch)
        assert np.mean(np.array(translations) == translate_greedily(model_path, TEXTS)) >= 0.9


@pytest.mark.full
def test_saved_model_command_writes_nothing_to_stderr(model_path, tmp_path):
    output = tmp_path / "export"
    assert run_command("export", model=model_path, format="saved_model", output=output).stderr == ""


def test_missing_source_language_is_rejected_without_output(model_path, tmp_path):
    with pytest.raises(UserError, match="source language is missing"):
        export_as("huggingface", model_path, tmp_path / "export", source=None)
    assert not list(tmp_path.iterdir())
