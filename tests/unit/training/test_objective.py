import math

import pytest
from keras import ops

from keras_injection.training.objective import ForwardOutputs, compute_objective


@pytest.fixture(scope="module")
def objective():
    """Uniform logits over 8 tokens, 3 labels that are not padding, and three other losses."""
    outputs = ForwardOutputs(
        ops.zeros((1, 4, 2)), [ops.array(0.5), ops.array(2.0)], {"norm": ops.array(4.0)}
    )
    batch = {"labels": ops.array([[5, 6, 7, 0]])}
    return compute_objective(outputs, ops.ones((8, 2)), batch, 0.1, loss_scale=4.0)


def test_terms_are_named_sums_over_target_tokens(objective):
    expected = {
        "cross_entropy": 3 * math.log(8),
        "auxiliary_0": 1.5,
        "auxiliary_1": 6,
        "extra_norm": 12,
    }
    assert {name: float(term) for name, term in objective.terms.items()} == pytest.approx(expected)


def test_loss_sum_adds_all_terms(objective):
    assert float(objective.loss_sum) == pytest.approx(3 * math.log(8) + 19.5)


def test_auxiliary_gradient_is_token_count_times_loss_scale(objective):
    assert list(map(float, objective.output_gradients.auxiliary_losses)) == [12, 12]


def test_extra_loss_gradient_is_token_count_times_loss_scale(objective):
    assert float(objective.output_gradients.extra_losses["norm"]) == 12
