import json
import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_injection import CpuTranslator, load_translator
from support import toy_task

PROJECT_ROOT = Path(__file__).parents[2]
TEXTS = toy_task.generate_sentences(12, seed=5)

# No training target in German has the token of "chien", so it is not in that shortlist at first.
FINE_TUNING_SCRIPT = """
import importlib.util, json, sys, keras, keras_injection
model, texts = keras.saving.load_model(sys.argv[1]), json.loads(sys.argv[2])
outputs = model.translate(texts, "en", "de")
model.compile(keras.optimizers.Adam(1e-3), keras.losses.SparseCategoricalCrossentropy(True))
x, y, weights = model.preprocess(texts, ["chien"] * len(texts), "en", "de")
model.fit(x, y, sample_weight=weights, epochs=40, verbose=0)
tuned_outputs = model.translate(texts, "en", "de")
model.save("tuned.keras")
print(json.dumps([outputs, tuned_outputs, bool(importlib.util.find_spec("tensorflow"))]))
"""


@pytest.fixture(scope="module")
def compiled_model(model_path):
    model = load_translator(model_path)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(True), run_eagerly=True)
    return model


@pytest.fixture
def trainable_model(compiled_model, model):
    """A model that tests may train, with the original `seen_pieces`."""
    compiled_model.seen_pieces[:] = model.seen_pieces
    return compiled_model


def test_preprocess_does_not_change_seen_tokens(trainable_model, model):
    trainable_model.preprocess(["dog"], ["chien"], "en", "de")
    np.testing.assert_array_equal(trainable_model.seen_pieces, model.seen_pieces)


@pytest.mark.parametrize("method_name", ["fit", "train_on_batch"])
def test_training_adds_labels_to_the_target_shortlist_and_saves_it(
    method_name, trainable_model, model, tmp_path
):
    expected = model.seen_pieces.copy()
    expected[model.languages.index("de"), model.tokenizer.tokenize(["chien"])[0]] = True
    assert expected.sum() > model.seen_pieces.sum()
    inputs, labels, weights = trainable_model.preprocess(["dog"], ["chien"], "en", "de")
    getattr(trainable_model, method_name)(inputs, labels, sample_weight=weights)
    trainable_model.save(tmp_path / "tuned.keras")
    np.testing.assert_array_equal(load_translator(tmp_path / "tuned.keras").seen_pieces, expected)


def test_fit_on_dataset_marks_every_token_as_seen(trainable_model):
    batch = trainable_model.preprocess(["dog"], ["chien"], "en", "de")
    trainable_model.fit(tf.data.Dataset.from_tensors(batch), shuffle=False, verbose=0)
    assert trainable_model.seen_pieces.all()


@pytest.mark.parametrize(
    "backend",
    ["jax", *(pytest.param(name, marks=pytest.mark.full) for name in ("tensorflow", "torch"))],
)
def test_saved_model_translates_and_learns_new_tokens_on_each_backend(backend, model, tmp_path):
    python = PROJECT_ROOT / ".venv-jax/bin/python" if backend == "jax" else Path(sys.executable)
    if not python.exists():
        pytest.skip("`make test` builds the environment that has JAX and no TensorFlow")
    model.save(tmp_path / "copy.keras")
    command = [python, "-c", FINE_TUNING_SCRIPT, tmp_path / "copy.keras", json.dumps(TEXTS["en"])]
    environment = os.environ | {"KERAS_BACKEND": backend, "PYTHONPATH": str(PROJECT_ROOT)}
    result = subprocess.run(command, env=environment, capture_output=True, cwd=tmp_path)
    assert result.returncode == 0, result.stderr.decode()
    outputs, tuned_outputs, has_tensorflow = json.loads(result.stdout)
    assert outputs == model.translate(TEXTS["en"], "en", "de")
    assert tuned_outputs == ["chien"] * len(outputs)
    assert (
        CpuTranslator(tmp_path / "tuned.keras").translate(TEXTS["en"], "en", "de") == tuned_outputs
    )
    assert has_tensorflow == (backend != "jax")
