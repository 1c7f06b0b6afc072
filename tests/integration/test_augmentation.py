"""Back-translation and denoising with a trained model: the pairs in the batches, and the scores."""

import dataclasses
import json
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

from keras_injection import PrepareConfig, TrainingConfig, prepare_corpus, train_model
from keras_injection.pipelines.loading.config import BatchSize, DataLoaderConfig
from keras_injection.pipelines.loading.data_loader import TrainingDataLoader
from keras_injection.pipelines.loading.position import DataPosition
from keras_injection.training.augmentation.augmenter import DataAugmenter
from keras_injection.training.augmentation.back_translation import BackTranslator
from keras_injection.training.augmentation.config import AugmentationConfig
from keras_injection.training.augmentation.denoising import Denoiser
from keras_injection.training.distribution.workers import WorkerGroup
from keras_injection.training.state import BackTranslationState
from support import toy_task
from support.runs import list_checkpoints, read_log

MASK_ID = 4


class Example(NamedTuple):
    direction: tuple[str, str]
    source_ids: list[int]
    target_ids: list[int]


def load_first_chunk(
    model, corpus, denoising=True, back_translation_active=True, reversed_fraction=0
):
    """Returns the examples in the augmented chunk's batches, and their real token count."""
    state = BackTranslationState(back_translation_active)
    augmenter = DataAugmenter(
        AugmentationConfig(back_translation=True, denoising=denoising),
        Denoiser(model.vocabulary, corpus.zero_shot_directions, seed=1),
        BackTranslator(model.engine, corpus, WorkerGroup(), state, 1, reversed_fraction),
    )
    config = DataLoaderConfig(model.strategy, BatchSize(256))
    loader = TrainingDataLoader(corpus, config, use_short_chunks=True)
    chunk = next(loader.read_chunks(DataPosition()))
    languages = {tag_id: language for language, tag_id in model.vocabulary.tag_ids.items()}
    examples, real_token_count = [], 0
    for batch, _, token_count, _ in loader.pack_chunk(chunk, augmenter.generate_pairs(chunk)):
        real_token_count += token_count
        for row, segment_ids in enumerate(batch["encoder_segment_ids"]):
            for segment_id in range(1, segment_ids.max() + 1):
                encoder_ids = batch["encoder_token_ids"][row, segment_ids == segment_id].tolist()
                source_tag, target_tag, *source_ids, _ = encoder_ids
                decoder_mask = batch["decoder_segment_ids"][row] == segment_id
                target_ids = batch["decoder_token_ids"][row, decoder_mask][2:].tolist()
                direction = languages[source_tag], languages[target_tag]
                examples.append(Example(direction, source_ids, target_ids))
    return examples, real_token_count


def filter_examples(examples, directions):
    return [example for example in examples if example.direction in directions]


def compute_accuracy(model, examples):
    """The fraction of `examples` whose target is the correct translation of their source."""
    words = {language: text.split() for language, text in toy_task.WORDS.items()}
    correct_count = 0
    for (source, target), *token_ids in examples:
        source_text, target_text = model.tokenizer.detokenize(token_ids)
        dictionary = dict(zip(words[source], words[target], strict=True))
        correct_count += list(map(dictionary.get, source_text.split())) == target_text.split()
    return correct_count / len(examples)


@pytest.fixture(scope="module")
def back_translated_chunk(model, corpus):
    return load_first_chunk(model, corpus)


def test_no_real_pair_in_zero_shot_direction_reaches_training(model, model_path, tmp_path):
    """Real German and French end in a line number. English, and so a back-translation, has none."""
    text_directory = toy_task.write_corpus(tmp_path / "text")
    for path in (text_directory / "train.de", text_directory / "train.fr"):
        lines = path.read_text("utf-8").splitlines()
        path.write_text("".join(f"{line} {index}\n" for index, line in enumerate(lines)), "utf-8")
    config = PrepareConfig((str(text_directory),), tmp_path / "data", vocabulary_from=model_path)
    examples, _ = load_first_chunk(model, prepare_corpus(config), reversed_fraction=0.35)
    examples = filter_examples(examples, [("de", "fr"), ("fr", "de")])
    assert len(examples) > 200
    reversed_count = 0
    for _, *token_ids in examples:
        synthetic, real = model.tokenizer.detokenize(token_ids)
        if re.search(r"\d", synthetic):
            synthetic, real, reversed_count = real, synthetic, reversed_count + 1
        assert not re.search(r"\d", synthetic)
        assert re.search(r"\d$", real)
    kept_count = len(examples) - reversed_count
    assert reversed_count / kept_count == pytest.approx(0.35 / 0.75, abs=0.01)


def test_back_translation_replaces_denoising(back_translated_chunk, corpus):
    examples, _ = back_translated_chunk
    real = filter_examples(examples, corpus.supervised_directions)
    synthetic = filter_examples(examples, corpus.zero_shot_directions)
    assert len(real) + len(synthetic) == len(examples)
    assert len(synthetic) / len(real) == pytest.approx(0.375, abs=0.01)


def test_only_real_tokens_are_counted(back_translated_chunk, corpus):
    examples, real_token_count = back_translated_chunk
    real = filter_examples(examples, corpus.supervised_directions)
    assert real_token_count == sum(len(example.target_ids) + 1 for example in real)


def test_back_translations_are_correct(back_translated_chunk, model, corpus):
    examples, _ = back_translated_chunk
    assert compute_accuracy(model, filter_examples(examples, corpus.zero_shot_directions)) > 0.9


def test_round_trip_filtering_drops_truncated_translations(model, corpus, monkeypatch):
    search = model.engine.search

    def search_and_truncate_every_fifth(*arguments, **options):
        n_best_lists = search(*arguments, **options)
        for hypotheses in n_best_lists[::5]:
            token_ids = hypotheses[0].token_ids
            hypotheses[0] = hypotheses[0]._replace(token_ids=token_ids[: len(token_ids) // 2])
        return n_best_lists

    monkeypatch.setattr(model.engine, "search", search_and_truncate_every_fifth)
    examples = filter_examples(load_first_chunk(model, corpus)[0], corpus.zero_shot_directions)
    assert compute_accuracy(model, examples) > 0.97
    counts = Counter(example.direction for example in examples)
    assert counts["de", "fr"] == pytest.approx(counts["fr", "de"], rel=0.25)


def test_reconstruction_losses_equal_scores_for_any_world_size(model):
    text = toy_task.generate_sentences(600, seed=4)
    sources, targets = ["", "dog " * 200, *text["en"]], ["Hund", "", *text["de"][::-1]]
    pairs = model.tokenize_pairs(sources, targets, "en", "de")
    losses = model.engine.compute_packed_nll(pairs)
    np.testing.assert_allclose(losses, -model.engine.score_pairs(pairs), rtol=0.02)
    losses_by_rank = [model.engine.compute_packed_nll(pairs, rank, 3) for rank in range(3)]
    assert all(local_losses.any() for local_losses in losses_by_rank)
    np.testing.assert_array_equal(sum(losses_by_rank), losses)


def test_denoising_applies_until_back_translation_starts(model, corpus):
    examples, _ = load_first_chunk(model, corpus, back_translation_active=False)
    noisy = [
        example for example in examples if example.direction not in corpus.supervised_directions
    ]
    assert len(noisy) / (len(examples) - len(noisy)) == pytest.approx(0.1, abs=0.01)
    assert {example.direction for example in noisy} == {("de", "de"), ("fr", "fr")}
    for _, source_ids, target_ids in noisy:
        assert len(source_ids) == len(target_ids)
        assert Counter(source_ids) - Counter(target_ids) <= Counter({MASK_ID: len(source_ids)})
    assert np.mean([source_ids != target_ids for _, source_ids, target_ids in noisy]) > 0.8


def test_denoising_can_be_disabled(model, corpus):
    examples, _ = load_first_chunk(model, corpus, denoising=False, back_translation_active=False)
    assert {example.direction for example in examples} == corpus.supervised_directions


@pytest.mark.full
def test_back_translation_can_be_disabled(model_path, corpus, tmp_path):
    options = {"init_from": model_path, "zero_shot_aids": "denoise", "max_steps": 4}
    train_model(TrainingConfig(corpus.directory, tmp_path, **options))
    with np.load(list_checkpoints(tmp_path)[-1]) as checkpoint:
        assert not json.loads(checkpoint["state.json"])["back_translation"]["active"]


def test_default_augmentation_learns_zero_shot_directions(model, corpus, trained_run):
    for direction in corpus.zero_shot_directions:
        text = corpus.read_parallel_texts("test")[direction]
        assert np.mean(np.array(model.translate(text.sources, *direction)) == text.references) > 0.9
    assert read_log(trained_run())[-1]["validation_zero_shot_chrf"] > 90


@pytest.mark.full
def test_plateau_starts_back_translation_before_early_stopping(corpus, tmp_path):
    options = {"learning_rate": 1e-20, "validate_every": 2, "patience": 2, "select_by": "loss"}
    config = TrainingConfig(corpus.directory, tmp_path / "augmented", max_steps=1000, **options)
    train_model(config)
    train_model(dataclasses.replace(config, run_dir=tmp_path / "baseline", zero_shot_aids="none"))
    augmented, baseline = (read_log(tmp_path / name)[-1] for name in ("augmented", "baseline"))
    assert (augmented["step"], baseline["step"]) == (10, 6)
    assert "validation_zero_shot_loss" not in baseline
