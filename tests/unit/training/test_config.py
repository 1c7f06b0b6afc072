import pytest

from keras_injection import TrainingConfig, UserError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": "huge"}, "--size must be one of tiny, mini, small, base, paper, not huge"),
        ({"max_steps": 0}, "--max_steps must be above 0"),
        ({"max_minutes": float("nan")}, "--max_minutes must be above 0"),
        ({"patience": -1}, "--patience must be 0 or more"),
        ({"dropout": 1}, "--dropout must be 0 or more and below 1"),
        ({"decay_share": 1.5}, "--decay_share must be from 0 to 1"),
        ({"zero_shot_aids": "none,bridge"}, "none, or some of bridge,denoise"),
    ],
)
def test_invalid_value_is_refused_with_its_rule(options, message):
    with pytest.raises(UserError, match=message):
        TrainingConfig(**options)


@pytest.mark.parametrize(
    ("size", "ablation", "expected"),
    [("paper", None, True), (None, "V2", True), ("tiny", "V2", False), (None, None, False)],
)
def test_ablation_implies_paper_size_unless_size_is_set(size, ablation, expected):
    assert TrainingConfig(size=size, ablation=ablation).is_paper_size is expected
