"""The flags of `train`."""

from dataclasses import dataclass

from absl import flags

from keras_injection.flags.definitions import FlagGroup, parse_integers, read_config
from keras_injection.training.config import CHOICES, TrainingConfig

_INJECTED_LAYERS = "The layers to inject into, from 0, as in 0,2; or none. Default: all."
_DESCRIPTIONS_BY_TITLE = {
    "Common flags": {
        "data_dir": "A corpus from `prepare`. Default: ./data if it exists, else a small demo.",
        "run_dir": "Where the model, log and checkpoints go. The same command resumes the run.",
        "size": "The model's size. Default: by the corpus, the budget and the hardware.",
        "max_steps": "Train for this many steps.",
        "max_minutes": "Train for this long. With --max_steps, it is only a time limit.",
        "strategy": "Where the language tags go, in the paper's notation. Default: ST-T/S-T.",
        "init_from": "A model.keras to fine-tune, on a corpus prepared with its vocabulary.",
        "seed": "Seeds the initial weights, the data order and dropout.",
    },
    "Data": {
        "zero_shot_aids": "Data augmentation for zero-shot directions: bridge (back-translation), "
        "denoise, both separated by a comma, or none.",
        "forward_translation": "The fraction of back-translations that are also trained on as "
        "targets. Default: 0.",
        "bare": "The paper's method: train on unmasked text with no text augmentation, and have "
        "`eval` score the model's raw output.",
        "temperature": "Directions are sampled by size ** (1 / temperature); 1 is proportional.",
        "without_languages": "Train as if the corpus lacked these languages.",
        "batch_tokens": "Token positions in a batch, over all replicas. Default: by --size.",
        "batch_pairs": "Mean sentence pairs in a batch, unless --batch_tokens is given.",
        "same_batches": "Reserve every text tag's position, so all strategies get equal batches.",
    },
    "Model": {
        "hidden_dim": "The size of embeddings and hidden states. Default: by --size.",
        "intermediate_dim": "Feed-forward units without injection; injected layers get fewer, for "
        "an equal parameter count. Default: 4 times --hidden_dim.",
        "num_heads": "Attention heads, which must divide --hidden_dim. Default: by --size.",
        "num_encoder_layers": "The encoder's depth. Default: by --size.",
        "num_decoder_layers": "The decoder's depth. Default: by --size.",
        "ablation": "A row of the paper's Table 5, scaled to --size (default: paper).",
        "encoder_injected_layers": _INJECTED_LAYERS,
        "decoder_injected_layers": _INJECTED_LAYERS,
        "dropout": "The dropout rate of embeddings and sublayer outputs, from the first step.",
    },
    "Optimization": {
        "optimizer": "Default: muon up to small size; adamw above it, and in a study.",
        "learning_rate": "The learning rate after warm-up. Default: by --size.",
        "warmup_steps": "Steps of warm-up, limited to a fifth of the budget.",
        "decay_share": "The final fraction of the budget, in which the learning rate falls to 0.",
        "weight_decay": "The weight decay of matrices; 0 makes AdamW plain Adam.",
        "label_smoothing": "The probability mass that is spread over the vocabulary.",
        "softmax": "sampled computes logits for a sample of each target language's tokens, which "
        "is faster. Default: sampled on a CPU; full on a GPU, and with --bare.",
        "clip_norm": "The maximum global gradient norm; 0 disables clipping.",
    },
    "Validation and checkpoints": {
        "validate_every": "Steps between validations. Default: eight a run, or every 5,000 steps.",
        "select_by": "The validation metric for model selection and early stopping.",
        "patience": "Stop after this many validations without improvement; 0 never stops early.",
        "average_last": "Also validate the mean of the last N validated weights; 1 disables it.",
        "checkpoint_every": "Steps between checkpoints. Default: every ten minutes.",
        "log_every": "Steps between lines of log.jsonl.",
    },
    "Hardware": {
        "device": "auto uses every visible GPU, or the CPU if there is none.",
        "precision": "The precision of matmuls. Default: the fastest that the hardware has.",
        "accumulation_steps": "Gradient accumulation: micro-batches for each replica and step. "
        "More use less memory.",
        "cpu_replicas": "Split the CPU into this many replicas, to test distribution without GPUs.",
    },
}


@dataclass(frozen=True)
class _CommandOptions:
    dry_run: bool = False


def list_training_groups(omitted_names: tuple[str, ...] = ()) -> list[FlagGroup]:
    """The flags of `TrainingConfig`, without `omitted_names`."""
    return [
        FlagGroup(
            title,
            TrainingConfig,
            {name: text for name, text in descriptions.items() if name not in omitted_names},
            CHOICES,
        )
        for title, descriptions in _DESCRIPTIONS_BY_TITLE.items()
    ]


_COMMON_FLAGS, *_OTHER_GROUPS = list_training_groups()
FLAG_GROUPS = (
    _COMMON_FLAGS,
    FlagGroup(
        _COMMON_FLAGS.title,
        _CommandOptions,
        {"dry_run": "Print the resolved settings as JSON, and exit."},
    ),
    *_OTHER_GROUPS,
)


def read_training_config() -> TrainingConfig:
    names = "encoder_injected_layers", "decoder_injected_layers"
    return read_config(TrainingConfig, **{name: _parse_layer_indices(name) for name in names})


def _parse_layer_indices(flag_name: str) -> tuple[int, ...] | None:
    items = flags.FLAGS[flag_name].value
    if items is None:
        return None
    indices = [item for item in items if item.lower() != "none"]
    return parse_integers(flag_name, indices, "0,2, or none")
