"""Multilingual and zero-shot translation with language tag injection.

Importing this package lets `keras.saving.load_model` open its models. It does not import Keras.
"""

import importlib
from typing import Any

from keras_injection.runtime.registration import register_lazily

# Each public name is imported on first use, so a program loads only the frameworks that it needs.
_MODULE_BY_NAME = {
    "TagStrategy": "strategy",
    "PAPER_STRATEGIES": "strategy",
    "UserError": "errors",
    "TagInjectedFeedForward": "layers.feed_forward",
    "TagInjectedEncoderBlock": "layers.blocks",
    "TagInjectedDecoderBlock": "layers.blocks",
    "Architecture": "models.architecture",
    "TagInjectedBackbone": "models.backbone",
    "Translator": "inference.translator",
    "CpuTranslator": "inference.cpu_translator",
    "Hypothesis": "inference.results",
    "load_translator": "inference.translator",
    "PrepareConfig": "pipelines.preparation.config",
    "prepare_corpus": "pipelines.preparation.pipeline",
    "TrainingConfig": "training.config",
    "train_model": "training.trainer",
    "EvaluationConfig": "evaluation.config",
    "evaluate_run": "evaluation.evaluator",
    "StudyConfig": "studies.config",
    "run_study": "studies.scheduler",
    "report_study": "studies.report",
    "ExportConfig": "exporters.config",
    "export_model": "exporters.model_export",
}
__all__ = list(_MODULE_BY_NAME)

# The classes that can stand at the top level of a saved Keras model, or in a user's own model.
_SERIALIZABLE_CLASSES = (
    "TagInjectedFeedForward",
    "TagInjectedEncoderBlock",
    "TagInjectedDecoderBlock",
    "TagInjectedBackbone",
    "Translator",
)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


register_lazily(__name__, _SERIALIZABLE_CLASSES, __getattr__)
