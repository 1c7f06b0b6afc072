"""`eval --compare` on a trained run and an untrained copy of it."""

import json
import shutil

import numpy as np
import pytest

from keras_injection import EvaluationConfig, UserError, evaluate_run, load_translator
from support.commands import run_command


@pytest.fixture(scope="module")
def untrained_run(trained_run, tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("untrained")
    shutil.copy(trained_run() / "run.json", run_dir)
    model, rng = load_translator(trained_run() / "model.keras"), np.random.default_rng(0)
    model.backbone.embeddings.assign(rng.permutation(model.backbone.embeddings.numpy()))
    model.save(run_dir / "model.keras")
    return run_dir


def test_trained_run_is_significantly_better(trained_run, untrained_run, tmp_path):
    flags = {"run_dir": trained_run(), "output_dir": tmp_path, "directions": "de-fr,en-de"}
    stdout = run_command("eval", compare=untrained_run, **flags).stdout
    assert "BLEU at p < 0.05: higher in 2 of 2 directions, lower in 0." in stdout
    scores = json.loads((tmp_path / "scores.json").read_text())
    for row, compared in zip(scores["directions"], scores["comparison"]["directions"], strict=True):
        assert compared["chrf"]["baseline"] + compared["chrf"]["difference"] == pytest.approx(
            row["chrf"]
        )
    assert 'id="comparison"' in (tmp_path / "report.html").read_text()


def test_run_does_not_differ_from_itself(trained_run, tmp_path):
    run_dir = trained_run()
    scores = evaluate_run(EvaluationConfig(run_dir, output_dir=tmp_path, compare=run_dir))
    assert [row["bleu"]["p_value"] for row in scores["comparison"]["directions"]] == [1] * 6


def test_missing_run_is_an_error_that_writes_nothing(trained_run, tmp_path):
    config = EvaluationConfig(trained_run(), output_dir=tmp_path / "out", compare=tmp_path)
    with pytest.raises(UserError, match="no model file"):
        evaluate_run(config)
    assert not list(tmp_path.iterdir())
