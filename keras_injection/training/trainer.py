"""The `train` command as functions: from a config to a trained model in a run directory."""

import contextlib
import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_injection.errors import UserError
from keras_injection.inference.translator import load_translator
from keras_injection.layers.feed_forward import TagInjectedFeedForward
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.runtime.devices import configure_devices
from keras_injection.storage.files import describe_corrupt_file
from keras_injection.storage.run_directory import RunDirectory, describe_setting_changes
from keras_injection.training import preflight, run_setup
from keras_injection.training.config import TrainingConfig
from keras_injection.training.corpus_selection import (
    has_default_corpus,
    open_corpus,
    store_demo_corpus,
)
from keras_injection.training.distribution.devices import (
    DeviceOptions,
    set_up_devices,
    will_use_gpu,
)
from keras_injection.training.distribution.failures import translate_runtime_errors
from keras_injection.training.distribution.xla import use_onednn_matmuls
from keras_injection.training.model_builder import build_model
from keras_injection.training.resolution import resolve_config
from keras_injection.training.resolved_config import ResolvedTrainingConfig
from keras_injection.training.stored_settings import (
    StoredSettings,
    parse_settings,
    serialize_settings,
)
from keras_injection.training.training_run import TrainingRun

logger = logging.getLogger(__name__)


def train_model(config: TrainingConfig) -> Path:
    """Trains, or resumes, the run in `config.run_dir`. Returns the path of its best model."""
    start_time = time.monotonic()
    run_directory = RunDirectory(Path(config.run_dir))
    stored = _read_stored_settings(run_directory)
    size = config.size or (stored.model.size if stored else None)
    devices = set_up_devices(create_device_options(replace(config, size=size)))
    logger.info("Devices: %s", devices)
    with translate_runtime_errors(devices.workers), contextlib.ExitStack() as stack:
        corpus = stack.enter_context(_open_run_corpus(config))
        initial_model = load_translator(config.init_from) if config.init_from else None
        resolved = resolve_config(config, corpus, devices.on_gpu, initial_model, stored)
        settings = serialize_settings(resolved)
        preflight.check_host_memory(resolved.model.parameter_count, devices)
        preflight.check_equal_settings(
            _describe_config(resolved) | {"validate_every": config.validate_every}, devices.workers
        )
        if devices.workers.is_chief:
            run_setup.validate_run_directory(run_directory, settings)
        model = build_model(
            resolved.model,
            resolved.dropout.rate,
            resolved.seed,
            corpus,
            devices,
            initial_model,
            resolved.data_loader.masks_spans,
        )
        del initial_model
        if model.backbone.feed_forward_class is TagInjectedFeedForward and not config.extra_losses:
            stack.enter_context(use_onednn_matmuls(devices.on_gpu))
        run = TrainingRun(resolved, model, corpus, devices, run_directory)

        # Nothing above writes to the run directory, so a refused command creates none.
        if devices.workers.is_chief:
            stack.enter_context(run_setup.lock_run_directory(run_directory))
            # Again, since another process may have written before the lock was acquired.
            run_setup.validate_run_directory(run_directory, settings)
        run.restore_state()
        if devices.workers.is_chief:
            corpus = store_demo_corpus(config.data_dir, corpus, run_directory.path)
            run_setup.initialize_run_directory(run_directory, settings, corpus.directory)
        run.train_to_budget(corpus, start_time)
    return run_directory.model_path


def describe_training(config: TrainingConfig) -> dict[str, Any]:
    """The settings and budget that `train_model` would use. Nothing is trained or written.

    If `config` contradicts the run in `config.run_dir`, they are those of a new run.
    """
    return _resolve_without_training(config, may_resume=True)


def describe_new_run(config: TrainingConfig) -> dict[str, Any]:
    """Like `describe_training`, but inherits no settings from the run in `config.run_dir`."""
    return _resolve_without_training(config, may_resume=False)


def create_device_options(config: TrainingConfig) -> DeviceOptions:
    return DeviceOptions(config.device, config.precision, config.cpu_replicas, config.is_paper_size)


def _resolve_without_training(config: TrainingConfig, may_resume: bool) -> dict[str, Any]:
    run_directory = RunDirectory(Path(config.run_dir))
    with contextlib.ExitStack() as stack:
        corpus = None
        # The paper's models can be described without a corpus, by the paper's vocabulary size.
        if config.data_dir or has_default_corpus() or not (config.is_paper_size or config.ablation):
            corpus = stack.enter_context(_open_run_corpus(config))
        initial_model = None
        if config.init_from:
            configure_devices("auto")  # Loading a model must not reserve all of a GPU's memory.
            initial_model = load_translator(config.init_from)
        on_gpu = will_use_gpu(create_device_options(config))
        if may_resume and (stored := _read_stored_settings(run_directory)):
            resumed = resolve_config(config, corpus, on_gpu, initial_model, stored)
            stored_settings = run_directory.read_config().settings
            if not describe_setting_changes(stored_settings, serialize_settings(resumed)):
                return _describe_config(resumed)
        return _describe_config(resolve_config(config, corpus, on_gpu, initial_model))


def _describe_config(config: ResolvedTrainingConfig) -> dict[str, Any]:
    max_steps, max_minutes = config.budget
    return serialize_settings(config) | {"max_steps": max_steps, "max_minutes": max_minutes}


def _read_stored_settings(run_directory: RunDirectory) -> StoredSettings | None:
    """Returns `None` unless `run_directory` has a checkpoint to resume from."""
    if not run_setup.is_resumable(run_directory):
        return None
    settings = run_directory.read_config().settings
    try:
        return parse_settings(settings)
    except (KeyError, TypeError) as error:
        raise UserError(describe_corrupt_file(run_directory.config_path, repr(error))) from error


def _open_run_corpus(config: TrainingConfig) -> contextlib.AbstractContextManager[PreparedCorpus]:
    run_directory = RunDirectory(Path(config.run_dir))
    return open_corpus(
        config.data_dir,
        config.without_languages,
        run_directory.path,
        run_setup.is_trained_on_demo(run_directory),
    )
