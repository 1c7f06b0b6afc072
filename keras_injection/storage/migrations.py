"""Converts what earlier releases stored to the current format.

This is the only module that knows an older format. Readers call it, and then handle only the
current one.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# The values that applied before each setting was stored. None means that the feature is disabled.
_IMPLIED_SETTINGS = {
    "optimizer": "adamw",
    "without_languages": None,
    "same_batches": None,
    "dropout_from": None,
    "bare": None,
    "softmax": "full",
    "extra_losses": None,
}
_EVALUATION_REPORT_MARKER = b'<h2>Signatures</h2>\n<ul class="note">'


def migrate_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the missing keys to `settings` in `run.json`, or to `shared` in `study.json`.

    >>> settings = migrate_settings({"num_layers": 3})
    >>> settings["optimizer"], settings["num_decoder_layers"]
    ('adamw', 3)
    """
    settings = {**settings}  # Raises `TypeError` unless it is a mapping.
    implied = _IMPLIED_SETTINGS | {
        "num_decoder_layers": settings.get("num_layers"),
        "forward_translation": 0.35 if "bridge" in settings.get("zero_shot_aids", "") else None,
    }
    missing = {name: value for name, value in implied.items() if name not in settings}
    return {**settings, **missing}


def get_checkpoint_format_version(state: Mapping[str, Any]) -> int:
    """The version of a checkpoint or a snapshot, from its `state.json`. Format 1 stored none."""
    return state.get("format_version", 1)


def get_stored_array_names(names: Sequence[str], format_version: int) -> list[str]:
    """The name in a checkpoint or a snapshot of each variable of `names`.

    Format 1 stored arrays by position: the trainable weights in the order of their creation, then
    their first moments, then their second moments. `names` must be in that order.

    >>> get_stored_array_names(["weights/embeddings", "first_moments/embeddings"], 1)
    ['0', '1']
    """
    if format_version == 1:
        return [str(index) for index in range(len(names))]
    return list(names)


def migrate_checkpoint_state(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """Converts a checkpoint's `state.json`."""
    if get_checkpoint_format_version(state) == 1:
        state = _nest_checkpoint_state(state)
    return {**state, "metrics": {"extra_loss_sums": {}, **state["metrics"]}}


def _nest_checkpoint_state(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """Format 1 had flat keys, of which some were optional."""
    token_ids, losses = state.get("bridges", []), state.get("bridge_losses", [])
    if len(token_ids) != len(losses):
        # These predate round-trip filtering. Back-translation continues from the next chunk.
        token_ids, losses = [], []
    model_score = state.get("model_score")
    return {
        "format_version": 2,
        "progress": {
            "step": state["step"],
            "update_count": state["updates"],
            "target_token_count": state["target_tokens"],
            "data_position": state["position"],
            "warmup_factor": state["warmth"],
            "elapsed_seconds": state["seconds"],
            "finished_budget": state["finished_budget"],
        },
        "loss_scale": {
            "scale": state["float16_scale"],
            "consecutive_finite_steps": state["good_steps"],
            "consecutive_nonfinite_steps": state["bad_steps"],
        },
        "back_translation": {
            "active": state.get("is_bridging", False),
            "token_ids": token_ids,
            "reconstruction_losses": losses,
        },
        "metrics": {
            "timed_token_count": state["timed_tokens"],
            "timed_seconds": state["timed_seconds"],
            "loss_sum": state["loss_sum"],
            "loss_token_count": state["loss_tokens"],
        },
        "validation": {
            "step": state["validated_step"],
            "progress": state["validated_share"],
            "duration_seconds": state["validation_seconds"],
        },
        "selection": {
            "best_score": state["best_score"],
            "validations_since_best": state["validations_since_best"],
            "model_score": model_score,
            "model_step": state["best_step"],
            "snapshot_steps": state["snapshots"],
            # Before `model_score` was stored, a score weighted all directions equally.
            "needs_rescoring": state["best_score"] is not None and model_score is None,
        },
    }


def infer_evaluation_files(directory: Path) -> list[str]:
    """Lists the files that `eval` wrote to a `directory` that predates `.eval-files.json`.

    `scores.json` gives the path and the line count of each hypothesis file. Returns relative paths,
    or an empty list if `scores.json` is missing or was not written by `eval`.
    """
    try:
        scores = json.loads((directory / "scores.json").read_bytes())
        if not {"strategy", "search", "skipped_directions"} <= scores.keys():
            return []
        line_counts = {
            f"{subdirectory}/{row['source']}-{row['target']}.txt": row["sentences"]
            for row in scores["directions"]
            for subdirectory in ["hypotheses", *(["pivot_hypotheses"] if "pivot" in row else [])]
        }
    except (OSError, ValueError, AttributeError, KeyError, TypeError):  # fmt: skip
        return []

    def has_expected_content(relative_path: str) -> bool:
        path = directory / relative_path
        if not path.is_file() or path.is_symlink():
            return False
        content = path.read_bytes()
        if relative_path == "report.html":
            return _EVALUATION_REPORT_MARKER in content
        return relative_path == "scores.json" or content.count(b"\n") == line_counts[relative_path]

    return list(filter(has_expected_content, [*line_counts, "report.html", "scores.json"]))


def migrate_model_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Updates the config of a saved `Translator`. Format 1 had no placeholder tokens."""
    return {"uses_placeholders": False, **config}
