"""Writes and reads the `settings` of `run.json`, which `--dry_run` also prints.

They are everything that determines the weights, so they must not change when a run resumes. The
keys are a stored format, in which a disabled option is null.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras

from keras_injection.models.architecture import Architecture
from keras_injection.pipelines.loading.config import BatchSize
from keras_injection.strategy import TagStrategy
from keras_injection.training.defaults import Hyperparameters
from keras_injection.training.resolved_config import (
    DropoutConfig,
    ModelConfig,
    ResolvedTrainingConfig,
)


@dataclass(frozen=True)
class StoredSettings:
    """The settings that a resumed run inherits where its flags are unset."""

    model: ModelConfig
    hyperparameters: Hyperparameters
    is_bare: bool
    softmax: str
    forward_translation: float


def serialize_settings(config: ResolvedTrainingConfig) -> dict[str, Any]:
    model, batch_size = config.model, config.data_loader.batch_size
    architecture, layer_class = model.architecture, model.feed_forward_class
    return {
        "corpus": config.corpus.fingerprint,
        "vocabulary_size": model.vocabulary_size,
        "strategy": str(model.strategy),
        "size": model.size,
        "ablation": model.ablation,
        "feed_forward_class": layer_class and keras.saving.get_registered_name(layer_class),
        "init_from": model.initial_model_digest,
        "seed": config.seed,
        "batch_tokens": batch_size.count if batch_size.unit == "tokens" else None,
        "batch_pairs": batch_size.count if batch_size.unit == "pairs" else None,
        "optimizer": config.step.optimizer.name,
        "learning_rate": config.schedule.peak_learning_rate,
        "warmup_steps": config.schedule.warmup_steps,
        "decay_share": config.schedule.decay_fraction,
        "weight_decay": config.step.optimizer.weight_decay,
        "dropout": config.dropout.rate,
        "label_smoothing": config.step.label_smoothing,
        "softmax": config.softmax,
        "extra_losses": sorted(config.step.extra_losses) or None,
        "clip_norm": config.step.optimizer.clip_norm,
        "temperature": config.data_loader.temperature,
        "zero_shot_aids": str(config.augmentation),
        "forward_translation": config.augmentation.forward_translation or None,
        "select_by": config.selection.metric,
        "without_languages": list(config.corpus.excluded_languages) or None,
        "same_batches": config.data_loader.same_batches or None,
        "bare": config.is_bare or None,
        "dropout_from": config.dropout.start_token_count or None,
        "parameters": model.parameter_count,
        "hidden_dim": architecture.hidden_dim,
        "num_layers": architecture.num_layers,
        "num_decoder_layers": architecture.num_decoder_layers,
        "num_heads": architecture.num_heads,
        "intermediate_dim": architecture.intermediate_dim,
        "injected_intermediate_dim": architecture.injected_intermediate_dim,
        "encoder_injected_layers": list(architecture.encoder_injected_layers),
        "decoder_injected_layers": list(architecture.decoder_injected_layers),
    }


def parse_settings(settings: Mapping[str, Any]) -> StoredSettings:
    """A feed-forward class that is not registered with Keras in this process is read as `None`."""
    class_name = settings["feed_forward_class"]
    model = ModelConfig(
        strategy=TagStrategy.parse(settings["strategy"]),
        size=settings["size"],
        ablation=settings["ablation"],
        architecture=Architecture(
            hidden_dim=settings["hidden_dim"],
            num_layers=settings["num_layers"],
            num_decoder_layers=settings["num_decoder_layers"],
            num_heads=settings["num_heads"],
            intermediate_dim=settings["intermediate_dim"],
            injected_intermediate_dim=settings["injected_intermediate_dim"],
            encoder_injected_layers=tuple(settings["encoder_injected_layers"]),
            decoder_injected_layers=tuple(settings["decoder_injected_layers"]),
        ),
        vocabulary_size=settings["vocabulary_size"],
        feed_forward_class=class_name and keras.saving.get_registered_object(class_name),
        initial_model_digest=settings["init_from"],
    )
    if settings["batch_tokens"]:
        batch_size = BatchSize(settings["batch_tokens"], "tokens")
    else:
        batch_size = BatchSize(settings["batch_pairs"], "pairs")
    hyperparameters = Hyperparameters(
        optimizer=settings["optimizer"],
        batch_size=batch_size,
        learning_rate=settings["learning_rate"],
        warmup_steps=settings["warmup_steps"],
        weight_decay=settings["weight_decay"],
        dropout=DropoutConfig(settings["dropout"], settings["dropout_from"] or 0),
    )
    return StoredSettings(
        model,
        hyperparameters,
        bool(settings["bare"]),
        settings["softmax"],
        settings["forward_translation"] or 0.0,
    )
