from itertools import islice

import numpy as np
import pytest

from keras_injection import TagStrategy
from keras_injection.pipelines.loading.config import BatchSize, DataLoaderConfig
from keras_injection.pipelines.loading.data_loader import TrainingDataLoader
from keras_injection.pipelines.loading.position import DataPosition


def create_config(strategy="ST-T/S-T", unit="tokens", **options):
    return DataLoaderConfig(TagStrategy.parse(strategy), BatchSize(256, unit), **options)


def read_labels(corpus, config, batch_count):
    batches = islice(TrainingDataLoader(corpus, config).iterate_batches(), batch_count)
    return [batch["labels"][batch["labels"] > 0].tolist() for batch, *_ in batches]


@pytest.mark.parametrize("is_augmented", [False, True])
def test_stream_resumes_exactly_from_any_position(corpus, is_augmented):
    def generate_batches(start):
        loader = TrainingDataLoader(corpus, create_config(temperature=2), is_augmented)
        for chunk in loader.read_chunks(start):
            synthetic_pairs = [chunk.pairs.take(np.arange(99))] if is_augmented else []
            for batch, _, _, next_position in loader.pack_chunk(chunk, synthetic_pairs):
                yield batch["labels"].tolist(), next_position

    expected = list(islice(generate_batches(DataPosition()), 400))
    positions = [position for _, position in expected]
    chunk_starts = [index for index in range(1, 389) if positions[index].batch_index == 1]
    assert len(chunk_starts) > is_augmented
    for index in (3, *chunk_starts, *np.subtract(chunk_starts, 1)):
        actual = list(islice(generate_batches(positions[index]), 10))
        assert actual == expected[index + 1 : index + 11]


def test_seed_changes_batches(corpus):
    assert read_labels(corpus, create_config(seed=1), 1) != read_labels(
        corpus, create_config(seed=2), 1
    )


def test_real_token_count_excludes_synthetic_pairs(corpus):
    loader = TrainingDataLoader(corpus, create_config(), use_short_chunks=True)
    chunk = next(loader.read_chunks(DataPosition()))
    loaded_batches = list(loader.pack_chunk(chunk, [chunk.pairs]))
    expected_count = np.sum(chunk.pairs.targets.lengths + 1)
    assert sum(loaded.real_token_count for loaded in loaded_batches) == expected_count
    label_counts = [np.count_nonzero(loaded.batch["labels"]) for loaded in loaded_batches]
    assert sum(label_counts) == 2 * expected_count


def test_same_batches_gives_every_strategy_the_same_pairs(corpus):
    expected = read_labels(corpus, create_config("ST-T/S-T"), 5)
    assert read_labels(corpus, create_config("0-0/T-T", same_batches=True), 5) == expected
    assert read_labels(corpus, create_config("0-0/T-T"), 5) != expected


def test_batch_size_in_pairs_is_the_mean_pair_count(corpus):
    batches = TrainingDataLoader(corpus, create_config(unit="pairs")).iterate_batches()
    pair_counts = [
        batch["decoder_segment_ids"].max(axis=1).sum() for batch, *_ in islice(batches, 128)
    ]
    assert np.mean(pair_counts) == pytest.approx(256, rel=0.03)
