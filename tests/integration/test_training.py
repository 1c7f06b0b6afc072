"""Complete training runs: the demo, model selection, budgets and fine-tuning."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from keras_injection import PrepareConfig, TrainingConfig, UserError, load_translator, train_model
from keras_injection.pipelines.loading.config import BatchSize, DataLoaderConfig
from keras_injection.pipelines.loading.data_loader import TrainingDataLoader
from keras_injection.pipelines.preparation.pipeline import prepare_corpus
from keras_injection.training.softmax_sampling import CandidateSampler
from keras_injection.training.validation import Validator
from support import toy_task
from support.commands import run_command
from support.runs import read_log

EXAMPLE_PATH = Path(__file__).parents[2] / "examples/gated_feed_forward.py"


def test_demo_trains_in_empty_directory_and_prints_next_command(tmp_path):
    stderr = run_command("train", cwd=tmp_path, strategy="0-T/0-T", max_steps=500).stderr
    lines = stderr.splitlines()
    assert lines[0].startswith("Devices: ")
    assert "no evidence about real text" in lines[1]
    assert "Expect about" in stderr
    assert "--zero_shot_aids=bridge,denoise" in stderr
    assert lines[-1] == "Next: keras-injection eval --run_dir=run"
    assert not [line for line in lines if ".cc" in line or "WARNING" in line]
    summary = run_command("eval", cwd=tmp_path, max_sentences=50).stdout
    assert "no evidence about real text" in summary
    scores = json.loads((tmp_path / "run/eval/scores.json").read_text())
    assert min(scores[key]["bleu"]["mean"] for key in ("supervised", "zero_shot")) > 90
    assert scores["zero_shot_aids"] == "bridge,denoise"


def test_saved_model_has_best_logged_score(trained_run, model, corpus):
    log = read_log(trained_run())
    logged_scores = [
        (entry[f"{prefix}_chrf"] + entry[f"{prefix}_zero_shot_chrf"]) / 2
        for entry in log
        for prefix in ("validation", "averaged")
        if f"{prefix}_chrf" in entry
    ]
    assert "averaged_chrf" in log[-1]
    scores = Validator(model, corpus, include_zero_shot=True).compute_scores()
    assert scores.get_selection_score("chrf") == pytest.approx(max(logged_scores), abs=0.2)


def test_training_step_is_compiled_once(trained_run):
    assert read_log(trained_run())[-1]["compilations"] == 1


def test_toy_batches_use_the_sampled_softmax(trained_run, model, corpus):
    """So the tests of replicas, accumulation and resuming on this corpus cover it."""
    assert json.loads((trained_run() / "run.json").read_text())["settings"]["softmax"] == "sampled"
    loader = TrainingDataLoader(corpus, DataLoaderConfig(model.strategy, BatchSize(1024)))
    sampler = CandidateSampler(
        model.vocabulary, loader.reader.read_buffer(0).targets, model.seen_pieces, seed=1
    )
    loaded = next(loader.iterate_batches())
    _, candidates = sampler.sample_candidates(loaded.pairs, loaded.batch, step_index=0)
    assert candidates.token_ids.shape == (3, 128)


def test_logged_target_tokens_exclude_padding_tags_and_synthetic_pairs(trained_run):
    assert 0.4 < read_log(trained_run())[-1]["target_tokens"] / (toy_task.STEP_COUNT * 1024) < 0.8


def test_metrics_are_written_to_tensorboard(trained_run):
    (events_path,) = (trained_run() / "tensorboard").iterdir()
    assert len(list(tf.data.TFRecordDataset(str(events_path)))) > len(read_log(trained_run()))


@pytest.mark.full
def test_plateau_stops_run_early_and_validates_average(corpus, tmp_path):
    options = {"learning_rate": 3.0, "validate_every": 4, "patience": 2, "select_by": "loss"}
    options["zero_shot_aids"] = "none"
    config = TrainingConfig(corpus.directory, tmp_path, max_steps=1000, **options)
    train_model(config)
    log = [entry for entry in read_log(tmp_path) if "validation_loss" in entry]
    assert np.argmin([entry["validation_loss"] for entry in log]) == len(log) - 3
    assert "averaged_loss" in log[-1]
    train_model(config)
    assert read_log(tmp_path)[-1] == log[-1]


def test_max_minutes_ends_run_with_validated_model(corpus, tmp_path):
    assert train_model(TrainingConfig(corpus.directory, tmp_path, max_minutes=0.01)).exists()
    assert "validation_chrf" in read_log(tmp_path)[-1]


@pytest.mark.full
@pytest.mark.parametrize("seed", [2, 3])
def test_tiny_model_learns_to_attend_to_source(seed, corpus, tmp_path):
    """The loss of a model that ignores its source stays at 2.5, the entropy of twelve words."""
    train_model(TrainingConfig(corpus.directory, tmp_path, "T-0/0-0", max_steps=250, seed=seed))
    assert read_log(tmp_path)[-1]["validation_loss"] < 1


@pytest.mark.full
def test_float16_training_converges(corpus, tmp_path):
    train_model(
        TrainingConfig(
            corpus.directory, tmp_path, max_steps=toy_task.STEP_COUNT, precision="float16"
        )
    )
    assert read_log(tmp_path)[-1]["validation_chrf"] > 90


@pytest.fixture(scope="module")
def fine_tuning_corpus(model_path, tmp_path_factory):
    """New English and German text, with the vocabulary of `model_path`."""
    directory = tmp_path_factory.mktemp("fine_tuning")
    text_directory = toy_task.write_corpus(directory / "text", seed=3, languages=("en", "de"))
    config = PrepareConfig((str(text_directory),), directory / "data", vocabulary_from=model_path)
    return prepare_corpus(config)


def test_fine_tuning_refuses_corpus_with_other_vocabulary(model_path, tmp_path):
    text_directory = toy_task.write_corpus(tmp_path / "text", seed=3, languages=("en", "de"))
    corpus = prepare_corpus(PrepareConfig((str(text_directory),), tmp_path / "data"))
    with pytest.raises(UserError, match="--vocabulary_from"):
        train_model(TrainingConfig(corpus.directory, tmp_path / "run", init_from=model_path))


def test_fine_tuning_refuses_other_strategy(fine_tuning_corpus, model_path, tmp_path):
    config = TrainingConfig(fine_tuning_corpus.directory, tmp_path, "T-0/0-0", init_from=model_path)
    with pytest.raises(UserError, match="keeps the model's strategy"):
        train_model(config)


def test_fine_tuning_keeps_initial_weights_and_languages(fine_tuning_corpus, model_path, tmp_path):
    data_dir = fine_tuning_corpus.directory
    config = TrainingConfig(data_dir, tmp_path, init_from=model_path, max_steps=3)
    model = load_translator(train_model(config))
    assert read_log(tmp_path)[-1]["validation_chrf"] > 90
    assert model.languages == ("de", "en", "fr")
    assert ("en", "fr") in model.supervised


@pytest.mark.full
def test_example_trains_and_reloads_custom_feed_forward(corpus, tmp_path):
    command = [sys.executable, EXAMPLE_PATH, corpus.directory]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-1]) > 80
    with pytest.raises(UserError, match="import the module that defines it"):
        load_translator(tmp_path / "gated/model.keras")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"strategy": "S-0/0-0"}, "no target tag"),
        ({"dropout": 1}, "--dropout must be"),
        ({"max_minutes": "nan"}, "--max_minutes must be above 0"),
        ({"encoder_injected_layers": "x"}, "takes integers"),
        ({"size": "huge"}, "tiny|mini|small|base|paper"),
        ({"data_dir": "absent"}, "no prepared corpus"),
    ],
)
def test_invalid_flag_exits_1_without_traceback_or_files(flags, message, tmp_path):
    assert message in run_command("train", expected_status=1, cwd=tmp_path, **flags).stderr
    assert not list(tmp_path.iterdir())
