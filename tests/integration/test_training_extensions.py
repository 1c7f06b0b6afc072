"""Keras callbacks, extra losses and the dimension flags, in one short run."""

import csv
import runpy
import subprocess
import sys
from pathlib import Path

import keras
import pytest

from keras_injection import TrainingConfig, UserError, load_translator, train_model
from support.runs import read_log

EXAMPLE_PATH = Path(__file__).parents[2] / "examples/state_alignment_loss.py"
DIMENSIONS = {"hidden_dim": 24, "num_heads": 3, "num_encoder_layers": 2, "num_decoder_layers": 1}


class StopAtStep(keras.callbacks.Callback):
    def __init__(self, step_count):
        super().__init__()
        self.step_count, self.events = step_count, []

    def on_train_begin(self, logs=None):
        self.events.append("begin")

    def on_train_batch_end(self, batch, logs=None):
        self.model.stop_training = batch + 1 == self.step_count

    def on_epoch_end(self, epoch, logs=None):
        self.events.append(epoch)

    def on_train_end(self, logs=None):
        self.events.append("end")


@pytest.fixture(scope="module")
def config(corpus, tmp_path_factory):
    """Of a finished run."""
    directory = tmp_path_factory.mktemp("extensions")
    config = TrainingConfig(
        corpus.directory,
        directory / "run",
        max_steps=1000,
        validate_every=20,
        log_every=10,
        zero_shot_aids="none",
        extra_losses={"alignment": runpy.run_path(str(EXAMPLE_PATH))["compute_alignment_loss"]},
        callbacks=[StopAtStep(50), keras.callbacks.CSVLogger(directory / "epochs.csv")],
        **DIMENSIONS,
    )
    train_model(config)
    return config


def test_callback_stops_the_run_with_a_final_validation(config):
    assert config.callbacks[0].events == ["begin", 0, 1, 2, "end"]
    assert read_log(config.run_dir)[-1]["step"] == 50


def test_callback_gets_validation_scores_by_their_keras_names(config):
    rows = csv.DictReader((config.run_dir.parent / "epochs.csv").read_text().splitlines())
    expected = [
        row["validation_loss"] for row in read_log(config.run_dir) if "validation_loss" in row
    ]
    assert [float(row["val_loss"]) for row in rows] == pytest.approx(expected)


def test_extra_loss_is_logged_as_a_part_of_the_loss(config):
    log = read_log(config.run_dir)
    assert [row["step"] for row in log] == [1, 10, 20, 30, 40, 50]
    assert all(0 < row["loss_alignment"] < row["loss"] for row in log)


def test_run_does_not_resume_without_its_extra_loss(config):
    with pytest.raises(UserError, match=r"extra_losses \(was \['alignment'\], now None\)"):
        train_model(TrainingConfig(config.data_dir, config.run_dir, zero_shot_aids="none"))


def test_saved_model_has_the_requested_depths(config):
    backbone = load_translator(config.run_dir / "model.keras").backbone
    assert (len(backbone.encoder_blocks), len(backbone.decoder_blocks)) == (2, 1)
    assert backbone.embeddings.shape[1] == 24


@pytest.mark.full
def test_example_trains_with_its_extra_loss(corpus, tmp_path):
    command = [sys.executable, EXAMPLE_PATH, corpus.directory, "300"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    (*_, last_row) = csv.DictReader((tmp_path / "aligned.csv").read_text().splitlines())
    assert float(last_row["val_chrf"]) > 80
    assert float(last_row["loss_alignment"]) < 0.05
