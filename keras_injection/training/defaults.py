"""The default size, hyperparameters and budget, for a corpus and a kind of device."""

import math
from dataclasses import dataclass, replace

from keras_injection.layers.feed_forward import TagInjectedFeedForward
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.loading.config import BatchSize
from keras_injection.training.config import TrainingConfig
from keras_injection.training.resolved_config import DropoutConfig, ModelConfig
from keras_injection.training.schedule import Budget


@dataclass(frozen=True)
class Hyperparameters:
    """The values that unset flags take: those of the model's size, or of a resumed run."""

    optimizer: str
    batch_size: BatchSize
    learning_rate: float
    warmup_steps: int
    weight_decay: float
    dropout: DropoutConfig


_ADAMW_DEFAULTS = {
    "tiny": Hyperparameters("adamw", BatchSize(1024), 3e-3, 150, 0.01, DropoutConfig(0.0)),
    "mini": Hyperparameters("adamw", BatchSize(2048), 4e-3, 300, 0.01, DropoutConfig(0.1)),
    "small": Hyperparameters("adamw", BatchSize(2048), 2e-3, 300, 0.01, DropoutConfig(0.1)),
    "base": Hyperparameters("adamw", BatchSize(8192), 5e-4, 2000, 0.01, DropoutConfig(0.1)),
    "paper": Hyperparameters("adamw", BatchSize(24576), 3e-4, 4000, 0.01, DropoutConfig(0.1)),
}
# Muon has been tuned, and is the default, at these sizes.
_MUON_SIZES = ("tiny", "mini", "small")
_MUON_WARMUP_STEPS, _MUON_WEIGHT_DECAY = 50, 0.1
# A model cannot overfit before it has seen its data repeatedly, and a narrower one takes longer.
_EPOCHS_WITHOUT_DROPOUT = {"mini": 2, "small": 1}
_FINE_TUNING_LEARNING_RATE_FACTOR = 0.3

# With a smaller budget of token positions, `mini` learns more than `small` in the same time.
_MIN_SMALL_BUDGET_TOKENS = 8_000_000
# Converts `--max_minutes`. It is nominal, so that every host of a run chooses the same size.
_SMALL_TOKENS_PER_MINUTE = 200_000

# The default budget is a number of epochs, capped at the arithmetic of about an hour on a laptop or
# a day on one GPU. It does not depend on the clock, so a command always gives the same run.
_EPOCHS, _MIN_STEPS, _DEMO_STEPS = 12, 1000, 2400
_MAX_CPU_FLOPS, _MAX_GPU_FLOPS = 1.5e15, 1e19
_FLOPS_PER_PARAMETER_AND_TOKEN = 6


def choose_size(corpus: PreparedCorpus | None, on_gpu: bool, budget_tokens: float) -> str:
    """`budget_tokens` is the result of `estimate_budget_tokens`."""
    if corpus is None:
        return "paper"
    token_count = _count_epoch_tokens(corpus)
    if corpus.is_demo or token_count < 300_000:
        return "tiny"
    if not on_gpu and budget_tokens < _MIN_SMALL_BUDGET_TOKENS:
        return "mini"
    if not on_gpu or token_count < 30_000_000:
        return "small"
    return "base" if token_count < 500_000_000 else "paper"


def estimate_budget_tokens(config: TrainingConfig, corpus: PreparedCorpus | None) -> float:
    """The token positions that a `small` model would train on; infinite without a budget."""
    if not corpus:
        return math.inf
    if config.max_steps:  # Then `max_minutes` is only a timeout.
        batch_size = resolve_batch_size(config, _ADAMW_DEFAULTS["small"].batch_size)
        return config.max_steps * _count_batch_tokens(corpus, batch_size)
    return (config.max_minutes or math.inf) * _SMALL_TOKENS_PER_MINUTE


def resolve_batch_size(config: TrainingConfig, default: BatchSize) -> BatchSize:
    if config.batch_tokens:
        return BatchSize(config.batch_tokens, "tokens")
    return BatchSize(config.batch_pairs, "pairs") if config.batch_pairs else default


def choose_hyperparameters(
    model: ModelConfig, optimizer: str | None, corpus: PreparedCorpus | None
) -> Hyperparameters:
    """The defaults of a new run. `optimizer` is the value of that flag, on which others depend."""
    optimizer = optimizer or ("muon" if model.size in _MUON_SIZES else "adamw")
    defaults = replace(_ADAMW_DEFAULTS[model.size], optimizer=optimizer)
    if optimizer == "muon" and model.size in _MUON_SIZES:
        defaults = replace(
            defaults, warmup_steps=_MUON_WARMUP_STEPS, weight_decay=_MUON_WEIGHT_DECAY
        )
        # Delaying dropout needs `training=False`, which a custom layer may use for other purposes.
        has_custom_layer = model.feed_forward_class not in (None, TagInjectedFeedForward)
        if corpus and defaults.dropout.rate > 0 and not has_custom_layer:
            start_token_count = _EPOCHS_WITHOUT_DROPOUT[model.size] * _count_epoch_tokens(corpus)
            dropout = DropoutConfig(defaults.dropout.rate, start_token_count)
            defaults = replace(defaults, dropout=dropout)
    if model.is_fine_tuned:
        learning_rate = defaults.learning_rate * _FINE_TUNING_LEARNING_RATE_FACTOR
        defaults = replace(defaults, learning_rate=learning_rate)
    return defaults


def uses_tuned_initialization(model: ModelConfig, optimizer: str) -> bool:
    return optimizer == "muon" and model.size in ("mini", "small") and not model.is_fine_tuned


def choose_budget(
    corpus: PreparedCorpus, parameter_count: int, batch_size: BatchSize, on_gpu: bool
) -> Budget:
    if corpus.is_demo:
        return Budget(_DEMO_STEPS, None)
    epoch_tokens = _count_epoch_tokens(corpus)
    max_flops = _MAX_GPU_FLOPS if on_gpu else _MAX_CPU_FLOPS
    max_tokens = max_flops / (_FLOPS_PER_PARAMETER_AND_TOKEN * parameter_count)
    step_count = min(_EPOCHS * epoch_tokens, max_tokens) / _count_batch_tokens(corpus, batch_size)
    return Budget(max(int(round(step_count, -2)), _MIN_STEPS), None)


def _count_batch_tokens(corpus: PreparedCorpus, batch_size: BatchSize) -> float:
    if batch_size.unit == "tokens":
        return batch_size.count
    epoch_pairs = sum(2 * language_pair.pair_count for language_pair in corpus.language_pairs)
    return batch_size.count * (_count_epoch_tokens(corpus) / epoch_pairs)


def _count_epoch_tokens(corpus: PreparedCorpus) -> int:
    """Target tokens in one epoch over both directions of every language pair."""
    return sum(language_pair.token_count for language_pair in corpus.language_pairs)
