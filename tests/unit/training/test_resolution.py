import json
from dataclasses import replace

import keras
import pytest

from keras_injection import TagInjectedFeedForward, TrainingConfig
from keras_injection.pipelines.loading.config import BatchSize
from keras_injection.training.resolution import resolve_config
from keras_injection.training.stored_settings import parse_settings, serialize_settings


@keras.saving.register_keras_serializable(package="test_resolution")
class CustomFeedForward(TagInjectedFeedForward):
    pass


def resolve_settings(corpus, stored_settings=None, **flags):
    stored = stored_settings and parse_settings(stored_settings)
    resolved = resolve_config(TrainingConfig(**flags), corpus, on_gpu=False, stored=stored)
    return json.loads(json.dumps(serialize_settings(resolved)))


def test_size_and_budget_are_chosen_from_corpus(corpus):
    resolved = resolve_config(TrainingConfig(), corpus, on_gpu=False)
    assert (resolved.model.size, str(resolved.model.strategy)) == ("tiny", "ST-T/S-T")
    assert resolved.budget == (1000, None)


@pytest.mark.parametrize(
    ("flags", "expected_size"),
    [
        ({}, "small"),
        ({"max_steps": 1600}, "mini"),
        ({"max_steps": 4000, "max_minutes": 5}, "small"),
        ({"max_steps": 1600, "batch_tokens": 8192}, "small"),
        ({"max_minutes": 20}, "mini"),
        ({"max_minutes": 60}, "small"),
        ({"max_steps": 1600, "bare": True}, "small"),
        ({"hidden_dim": 480}, "base"),
    ],
)
def test_size_is_chosen_from_budget(flags, expected_size, corpus):
    language_pairs = tuple(replace(pair, token_count=10**6) for pair in corpus.language_pairs)
    settings = resolve_settings(replace(corpus, language_pairs=language_pairs), **flags)
    assert settings["size"] == expected_size


@pytest.mark.parametrize(
    ("flags", "expected"),
    [({}, "sampled"), ({"bare": True}, "full"), ({"size": "tiny", "ablation": "V2"}, "full")],
)
def test_softmax_is_full_in_the_papers_method(flags, expected, corpus):
    assert resolve_settings(corpus, **flags)["softmax"] == expected


def test_zero_overrides_default(corpus):
    settings = resolve_settings(corpus, size="base", warmup_steps=0, weight_decay=0, dropout=0)
    assert [settings[name] for name in ("warmup_steps", "weight_decay", "dropout")] == [0, 0, 0]


def test_batch_tokens_takes_precedence_over_batch_pairs(corpus):
    resolved = resolve_config(TrainingConfig(batch_tokens=64, batch_pairs=8), corpus, on_gpu=False)
    assert resolved.data_loader.batch_size == BatchSize(64, "tokens")


def test_augmentation_is_disabled_without_zero_shot_directions(corpus):
    assert resolve_settings(corpus)["zero_shot_aids"] == "bridge,denoise"
    german_english, _ = corpus.language_pairs
    german_french = replace(german_english, first="de", second="fr")
    complete_corpus = replace(corpus, language_pairs=(*corpus.language_pairs, german_french))
    assert resolve_settings(complete_corpus)["zero_shot_aids"] == "none"


@pytest.mark.parametrize(
    "flags",
    [
        {"size": "small"},
        {"hidden_dim": 64, "num_decoder_layers": 1, "softmax": "full", "forward_translation": 0.2},
        {"size": "tiny", "ablation": "V3", "num_encoder_layers": 6},
        {"size": "tiny", "ablation": "V4", "hidden_dim": 64},
        {"size": "tiny", "ablation": "V6", "intermediate_dim": 256},
        {"size": "small", "optimizer": "adamw", "dropout": 0.2, "batch_pairs": 16},
        {"size": "small", "ablation": "V3", "learning_rate": 0.01, "warmup_steps": 0},
        {"strategy": "T-T/T-T", "encoder_injected_layers": (1, 0), "decoder_injected_layers": ()},
        {"feed_forward_class": CustomFeedForward, "weight_decay": 0, "batch_tokens": 64},
    ],
)
def test_resumed_run_has_stored_settings_with_or_without_its_flags(flags, corpus):
    stored_settings = resolve_settings(corpus, **flags)
    assert resolve_settings(corpus, stored_settings) == stored_settings
    assert resolve_settings(corpus, stored_settings, **flags) == stored_settings


@pytest.mark.parametrize(
    ("name", "value"), [("strategy", "T-0/0-0"), ("optimizer", "adamw"), ("size", "base")]
)
def test_flag_overrides_only_its_stored_setting(name, value, corpus):
    stored_settings = resolve_settings(corpus, size="small")
    settings = resolve_settings(corpus, stored_settings, **{name: value})
    assert settings == stored_settings | {name: value}
