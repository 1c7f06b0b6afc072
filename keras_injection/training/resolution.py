"""Resolves a `TrainingConfig`: a flag's value, else the resumed run's, else the default."""

import math
from dataclasses import replace
from pathlib import Path

from keras_injection.errors import UserError
from keras_injection.inference.translator import Translator
from keras_injection.models.architecture import (
    ABLATIONS,
    PAPER_VOCABULARY_SIZE,
    Dimensions,
    choose_architecture,
    get_nearest_size,
)
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.loading.config import DataLoaderConfig
from keras_injection.storage.files import compute_file_digest
from keras_injection.strategy import DEFAULT_STRATEGY, TagStrategy
from keras_injection.training.augmentation.config import AugmentationConfig
from keras_injection.training.callbacks import validate_callbacks
from keras_injection.training.config import TrainingConfig, parse_augmentation_names
from keras_injection.training.defaults import (
    choose_budget,
    choose_hyperparameters,
    choose_size,
    estimate_budget_tokens,
    resolve_batch_size,
    uses_tuned_initialization,
)
from keras_injection.training.distribution.step import StepConfig
from keras_injection.training.model_selection import SelectionConfig
from keras_injection.training.optimizer import OptimizerConfig
from keras_injection.training.resolved_config import (
    CorpusIdentity,
    DropoutConfig,
    Intervals,
    ModelConfig,
    ResolvedTrainingConfig,
)
from keras_injection.training.schedule import Budget, LearningRateSchedule
from keras_injection.training.stored_settings import StoredSettings


def resolve_config(
    config: TrainingConfig,
    corpus: PreparedCorpus | None,
    on_gpu: bool,
    initial_model: Translator | None = None,
    stored: StoredSettings | None = None,
) -> ResolvedTrainingConfig:
    """Fills in every unset field of `config`.

    Args:
        config: The flags.
        corpus: `None` in a dry run without a corpus, which has the paper's vocabulary size.
        on_gpu: Whether the run trains on GPUs, which get a larger default size and budget.
        initial_model: The model of `config.init_from`.
        stored: The settings of the run to resume. A flag that contradicts them still takes
            precedence, so that `validate_run_directory` can name it.
    """
    validate_callbacks(config.callbacks)
    vocabulary_size = corpus.vocabulary.size if corpus else PAPER_VOCABULARY_SIZE
    if initial_model:
        model = _resolve_fine_tuned_model(config, corpus, initial_model)
    elif stored:
        model = _resolve_resumed_model(config, stored.model, vocabulary_size)
    else:
        model = _resolve_new_model(config, corpus, vocabulary_size, on_gpu)
    if stored:
        defaults = stored.hyperparameters
    else:
        defaults = choose_hyperparameters(model, config.optimizer, corpus)

    batch_size = resolve_batch_size(config, defaults.batch_size)
    budget = Budget(config.max_steps, config.max_minutes)
    if corpus and not any(budget):
        budget = choose_budget(corpus, model.parameter_count, batch_size, on_gpu)
    optimizer = OptimizerConfig(
        name=config.optimizer or defaults.optimizer,
        weight_decay=_get_or_default(config.weight_decay, defaults.weight_decay),
        clip_norm=config.clip_norm,
    )
    has_placeholders = corpus is not None and corpus.vocabulary.has_placeholders
    is_bare = config.bare or bool(config.ablation)
    if stored:  # Without placeholders, `bare` does not affect the weights, and so cannot conflict.
        is_bare = stored.is_bare or (is_bare and has_placeholders)
    # The sampled softmax is a loop of small matmuls, which would leave a GPU mostly idle.
    softmax = stored.softmax if stored else "full" if is_bare or on_gpu else "sampled"
    return ResolvedTrainingConfig(
        is_bare=is_bare,
        seed=config.seed,
        corpus=CorpusIdentity(
            corpus.fingerprint if corpus else None, corpus.excluded_languages if corpus else ()
        ),
        model=model,
        tunes_initialization=not is_bare and uses_tuned_initialization(model, optimizer.name),
        dropout=defaults.dropout if config.dropout is None else DropoutConfig(config.dropout),
        data_loader=DataLoaderConfig(
            model.strategy,
            batch_size,
            config.temperature,
            config.seed,
            config.same_batches,
            masks_spans=has_placeholders and not is_bare,
        ),
        augmentation=_resolve_augmentation(config, corpus, stored),
        softmax=config.softmax or softmax,
        step=StepConfig(
            optimizer,
            config.label_smoothing,
            config.seed,
            config.accumulation_steps,
            dict(config.extra_losses),
        ),
        schedule=LearningRateSchedule(
            peak_learning_rate=_get_or_default(config.learning_rate, defaults.learning_rate),
            warmup_steps=_get_or_default(config.warmup_steps, defaults.warmup_steps),
            decay_fraction=config.decay_share,
        ),
        budget=budget,
        selection=SelectionConfig(config.select_by, config.patience, config.average_last),
        intervals=Intervals(config.log_every, config.validate_every, config.checkpoint_every),
        callbacks=tuple(config.callbacks),
    )


def _resolve_new_model(
    config: TrainingConfig, corpus: PreparedCorpus | None, vocabulary_size: int, on_gpu: bool
) -> ModelConfig:
    default_strategy = ABLATIONS[config.ablation] if config.ablation else DEFAULT_STRATEGY
    strategy = TagStrategy.parse(config.strategy or default_strategy)
    if config.size or config.is_paper_size:
        size = config.size or "paper"
    elif config.hidden_dim:
        size = get_nearest_size(config.hidden_dim)
    else:
        is_bare = config.bare or config.ablation  # The paper's method ignores the budget.
        budget_tokens = math.inf if is_bare else estimate_budget_tokens(config, corpus)
        size = choose_size(corpus, on_gpu, budget_tokens)
    architecture = choose_architecture(
        size,
        strategy,
        vocabulary_size,
        config.ablation,
        config.encoder_injected_layers,
        config.decoder_injected_layers,
        config.dimensions,
    )
    return ModelConfig(
        strategy, size, config.ablation, architecture, vocabulary_size, config.feed_forward_class
    )


def _resolve_resumed_model(
    config: TrainingConfig, stored: ModelConfig, vocabulary_size: int
) -> ModelConfig:
    """`stored`, overridden by the flags that are set. Its dimensions are not computed again."""

    def resolve_layers(layers: tuple[int, ...] | None, default: tuple[int, ...]) -> tuple[int, ...]:
        return default if layers is None else tuple(sorted(set(layers)))

    dimensions = config.dimensions
    # These ablations computed one dimension from the flag's value, so the two differ.
    if stored.ablation == "V3":
        dimensions = dimensions._replace(num_encoder_layers=None, num_decoder_layers=None)
    elif stored.ablation == "V4":
        dimensions = dimensions._replace(hidden_dim=None)
    elif stored.ablation == "V6":
        dimensions = dimensions._replace(intermediate_dim=None)
    architecture = replace(
        dimensions.apply_to(stored.architecture),
        encoder_injected_layers=resolve_layers(
            config.encoder_injected_layers, stored.architecture.encoder_injected_layers
        ),
        decoder_injected_layers=resolve_layers(
            config.decoder_injected_layers, stored.architecture.decoder_injected_layers
        ),
    )
    return ModelConfig(
        strategy=TagStrategy.parse(config.strategy or stored.strategy),
        size=config.size or stored.size,
        ablation=config.ablation or stored.ablation,
        architecture=architecture,
        vocabulary_size=vocabulary_size,
        feed_forward_class=config.feed_forward_class or stored.feed_forward_class,
    )


def _resolve_fine_tuned_model(
    config: TrainingConfig, corpus: PreparedCorpus | None, initial_model: Translator
) -> ModelConfig:
    if not corpus or corpus.vocabulary.proto != initial_model.vocabulary.proto:
        raise UserError(
            "Fine-tuning needs a corpus prepared with the model's vocabulary. Run `prepare` with "
            f"--vocabulary_from={config.init_from}, and use its output as --data_dir."
        )
    architecture = initial_model.backbone.architecture
    model = ModelConfig(
        strategy=initial_model.strategy,
        size=get_nearest_size(architecture.hidden_dim),
        ablation=None,
        architecture=architecture,
        vocabulary_size=corpus.vocabulary.size,
        feed_forward_class=initial_model.backbone.feed_forward_class,
        initial_model_digest=compute_file_digest(Path(str(config.init_from))),
    )
    _validate_fine_tuning_flags(config, model)
    return model


def _validate_fine_tuning_flags(config: TrainingConfig, model: ModelConfig) -> None:
    encoder_layers = model.architecture.encoder_injected_layers
    decoder_layers = model.architecture.decoder_injected_layers
    dimensions = Dimensions.from_architecture(model.architecture)
    for name, requested, actual in [
        ("strategy", config.strategy and TagStrategy.parse(config.strategy), model.strategy),
        ("size", config.size, model.size),
        ("ablation", config.ablation, model.ablation),
        ("encoder_injected_layers", config.encoder_injected_layers, encoder_layers),
        ("decoder_injected_layers", config.decoder_injected_layers, decoder_layers),
        ("feed_forward_class", config.feed_forward_class, model.feed_forward_class),
        *zip(Dimensions._fields, config.dimensions, dimensions, strict=True),
    ]:
        if requested not in (None, actual):
            raise UserError(
                f"Fine-tuning keeps the model's {name} ({actual}), but --{name} is {requested}. "
                "Omit that flag."
            )


def _resolve_augmentation(
    config: TrainingConfig, corpus: PreparedCorpus | None, stored: StoredSettings | None
) -> AugmentationConfig:
    if corpus and not corpus.zero_shot_directions:
        return AugmentationConfig()
    names = parse_augmentation_names(config.zero_shot_aids)
    reversed_fraction = _get_or_default(
        config.forward_translation, stored.forward_translation if stored else 0.0
    )
    return AugmentationConfig(
        back_translation="bridge" in names,
        denoising="denoise" in names,
        forward_translation=reversed_fraction if "bridge" in names else 0.0,
    )


def _get_or_default[T](value: T | None, default: T) -> T:
    return default if value is None else value
