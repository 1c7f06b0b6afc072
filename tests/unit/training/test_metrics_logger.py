import contextlib
import math

from keras_injection.storage.run_directory import RunDirectory
from keras_injection.training.metrics_logger import MetricsLogger
from keras_injection.training.schedule import Budget
from keras_injection.training.state import MetricsState, TrainingProgress
from keras_injection.training.update import StepMetrics
from support.runs import read_log


def log_losses(run_dir, losses, initial_step=0):
    """Logs a step of a single token for each loss, with `log_every=3`."""
    progress = TrainingProgress(initial_step)
    logger = MetricsLogger(RunDirectory(run_dir), MetricsState(), progress, Budget(10, None), 3)
    with contextlib.closing(logger):
        for loss in losses:
            progress.step += 1
            logger.record_loss(
                StepMetrics(loss_sum=loss, token_count=1, gradient_norm=loss, extra_loss_sums={})
            )
            logger.log_step({}, validated=False, is_stopping=False)
    return read_log(run_dir)


def test_loss_is_mean_of_finite_steps_since_last_periodic_entry(tmp_path):
    log = log_losses(tmp_path, [1, 2, 3, 4, math.inf, 6])
    assert [(entry["step"], entry["loss"]) for entry in log] == [(1, 1), (3, 2), (6, 5)]


def test_resume_drops_entries_after_checkpoint_and_marks_first_step(tmp_path):
    log_losses(tmp_path, [1] * 6)
    log = log_losses(tmp_path, [1], initial_step=4)
    steps = [(entry["step"], entry.get("resumed_from")) for entry in log]
    assert steps == [(1, None), (3, None), (5, 4)]
