import numpy as np
import pytest
from keras import ops

from keras_injection.training.gradient_accumulation import (
    accumulate_gradients,
    choose_micro_batch_tokens,
    count_micro_batches,
    split_batch,
)
from keras_injection.training.objective import GradientSums


@pytest.mark.parametrize(
    ("vocabulary_size", "on_gpu", "expected"),
    [(8000, False, 8192), (192_000, False, 2796), (10**6, False, 2048), (192_000, True, 8192)],
)
def test_micro_batch_tokens_depend_on_device_and_vocabulary(vocabulary_size, on_gpu, expected):
    assert choose_micro_batch_tokens(vocabulary_size, on_gpu) == expected


@pytest.mark.parametrize(
    ("replica_count", "accumulation_steps", "expected"),
    [(1, None, 4), (2, None, 2), (8, None, 1), (1, 3, 3), (4, 100, 3)],
)
def test_micro_batch_count_respects_token_limit_flag_and_row_count(
    replica_count, accumulation_steps, expected
):
    assert count_micro_batches((10, 64), replica_count, 200, accumulation_steps) == expected


def test_split_batch_keeps_row_order_and_appends_padding():
    micro_batches = split_batch({"labels": np.arange(1, 6)}, replica_count=2, micro_batch_count=2)
    assert micro_batches["labels"].tolist() == [[[1, 2], [3, 4]], [[5, 0], [0, 0]]]


@pytest.mark.parametrize(("micro_batch_count", "expected"), [(1, [1, 1, 10]), (3, [6, 3, 140])])
def test_accumulation_adds_each_micro_batch_with_its_seeds(micro_batch_count, expected):
    def compute_gradients(micro_batch, seeds):
        return GradientSums(micro_batch["loss"], ops.ones(()), [micro_batch["loss"] * seeds], {})

    micro_batches = {"loss": ops.array([1.0, 2.0, 3.0][:micro_batch_count])}
    seeds = ops.array([10.0, 20.0, 30.0][:micro_batch_count])
    sums = accumulate_gradients(compute_gradients, [ops.ones(())], micro_batches, seeds)
    assert list(map(float, [sums.loss_sum, sums.token_count, *sums.gradients])) == expected
