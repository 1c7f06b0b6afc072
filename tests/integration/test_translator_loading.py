import io
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor

import h5py
import keras
import pytest

from keras_injection import CpuTranslator, UserError, load_translator
from keras_injection.inference import loading
from support import toy_task

TEXTS = toy_task.generate_sentences(12, seed=5)


@pytest.fixture(params=[load_translator, CpuTranslator])
def load_model(request):
    return request.param


def copy_archive(source_path, path, name, edit_content):
    with zipfile.ZipFile(source_path) as original, zipfile.ZipFile(path, "w") as modified:
        for member in original.namelist():
            content = original.read(member)
            modified.writestr(member, edit_content(content) if member == name else content)
    return path


def replace_dataset(name, convert):
    def edit_content(content):
        with h5py.File(buffer := io.BytesIO(content), "r+") as file:
            file[name] = convert(file.pop(name)[()])
        return buffer.getvalue()

    return edit_content


def test_cpu_translator_equals_the_keras_model(each_model_path):
    arguments = TEXTS["en"] + TEXTS["de"], ["en"] * 12 + ["de"] * 12, "fr"
    expected = load_translator(each_model_path).translate_n_best(*arguments)
    assert CpuTranslator(each_model_path).translate_n_best(*arguments) == expected


def test_cpu_translator_opens_format_1(request):
    path = request.config.rootpath / "tests/compatibility/format_1/model.keras"
    expected = load_translator(path).translate_n_best(TEXTS["en"], "en", "de")
    assert CpuTranslator(path).translate_n_best(TEXTS["en"], "en", "de") == expected


def test_cpu_translator_opens_bfloat16_weights(model, tmp_path):
    original = model.backbone
    backbone = type(original).from_config(original.get_config() | {"dtype": "bfloat16"})
    backbone.set_weights(original.get_weights())
    copy = type(model)(backbone, model.languages, model.strategy, "en", model.vocabulary_proto)
    copy.save(tmp_path / "model.keras")
    expected = copy.translate_n_best(TEXTS["en"], "en", "de")
    assert (
        CpuTranslator(tmp_path / "model.keras").translate_n_best(TEXTS["en"], "en", "de")
        == expected
    )


def test_cpu_translator_refuses_exact_search(model_path):
    with pytest.raises(UserError, match="load_translator"):
        CpuTranslator(model_path).translate(["dog"], "en", "de", exact=True)


def test_custom_layer_is_left_to_keras(model_path, tmp_path):
    def rename_class(content):
        return content.replace(b"keras_injection>TagInjectedFeedForward", b"user>Gated")

    path = copy_archive(model_path, tmp_path / "model.keras", "config.json", rename_class)
    with pytest.raises(UserError, match=r"custom feed-forward.*load_translator"):
        CpuTranslator(path)
    with pytest.raises(UserError, match=r"user>Gated.*not registered"):
        loading.load_model(path, "auto", exact=False)


@pytest.mark.parametrize(
    ("name", "edit_content"),
    [
        ("config.json", lambda _: b"[]"),
        ("config.json", lambda content: content.replace(b'"num_heads": 4', b'"num_heads": 5')),
        ("assets/vocabulary.spm", lambda _: b"xyz"),
        ("assets/seen_pieces.npy", lambda _: b"xyz"),
        ("model.weights.h5", lambda content: content[:5000]),
        ("model.weights.h5", replace_dataset("backbone/vars/0", lambda array: array[:100])),
        ("model.weights.h5", replace_dataset("backbone/vars/2", lambda array: array[:100])),
        ("model.weights.h5", replace_dataset("backbone/decoder_norm/vars/0", lambda row: row[1:])),
    ],
)
def test_cpu_translator_rejects_inconsistent_content(name, edit_content, model_path, tmp_path):
    with pytest.raises(UserError, match="truncated, corrupt"):
        CpuTranslator(copy_archive(model_path, tmp_path / "model.keras", name, edit_content))


def test_concurrent_loads_never_redirect_stderr(model_path, monkeypatch):
    redirections = []
    monkeypatch.setattr(os, "dup2", lambda *descriptors: redirections.append(descriptors))
    with ThreadPoolExecutor(4) as executor:
        models = list(executor.map(load_translator, [model_path] * 4))
    monkeypatch.undo()
    assert redirections == []
    assert [model.languages for model in models] == [("de", "en", "fr")] * 4


@pytest.mark.parametrize("corruption", ["truncated", "overwritten", "empty"])
def test_corrupt_file_is_rejected(corruption, load_model, model_path, tmp_path):
    content, path = model_path.read_bytes(), tmp_path / "model.keras"
    middle = len(content) // 2
    variants = {
        "truncated": content[:middle],
        "overwritten": content[:middle] + b"xyz" + content[middle + 3 :],
        "empty": b"",
    }
    path.write_bytes(variants[corruption])
    with pytest.raises(UserError, match="truncated, corrupt"):
        load_model(path)


def test_other_keras_model_is_rejected(load_model, tmp_path):
    keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]).save(tmp_path / "model.keras")
    with pytest.raises(UserError, match="Sequential from another library"):
        load_model(tmp_path / "model.keras")


@pytest.mark.parametrize("load_model", [load_translator, CpuTranslator, keras.saving.load_model])
def test_newer_format_version_is_rejected(load_model, model_path, tmp_path):
    def raise_version(content):
        return content.replace(b'"format_version": 2', b'"format_version": 99')

    path = copy_archive(model_path, tmp_path / "model.keras", "config.json", raise_version)
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        load_model(path)


def test_missing_file_is_rejected(load_model, tmp_path):
    with pytest.raises(UserError, match="no model file"):
        load_model(tmp_path / "absent.keras")
