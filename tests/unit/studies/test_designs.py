from keras_injection import StudyConfig, TagStrategy, TrainingConfig
from keras_injection.studies.designs import Variant, build_design, resolve_study_options

DEPTHS = {"encoder": 2, "decoder": 2}


def get_run_prefixes(design):
    return {label: str(variant) for label, variant in design.variants.items()}


def test_single_strategy_is_compared_with_its_baseline():
    config = StudyConfig(training=TrainingConfig(strategy="0-T/0-T"))
    design = build_design("strategies", resolve_study_options(config, "strategies"), DEPTHS)
    assert design.comparisons == [("0-T/0-T", "0-T/0-0")]


def test_dimensions_design_reuses_runs_of_default_strategies():
    prefixes = get_run_prefixes(build_design("dimensions", {}, DEPTHS))
    assert list(prefixes.values()) == ["T-T_0-0", "T-T_T-T", "V3", "V4", "V5", "V6"]


def test_layers_design_varies_each_stack_separately():
    assert get_run_prefixes(build_design("layers", {"strategy": "T-T/T-T"}, DEPTHS)) == {
        "no injection": "T-T_0-0",
        "encoder, 1 of 2": "T-T_T-0_first1",
        "encoder, 2 of 2": "T-T_T-0",
        "decoder, 1 of 2": "T-T_0-T_first1",
        "decoder, 2 of 2": "T-T_0-T",
    }


def test_layers_design_follows_the_depth_of_each_stack():
    design = build_design("layers", {"strategy": "T-T/T-T"}, {"encoder": 3, "decoder": 1})
    assert list(get_run_prefixes(design).values())[1:] == [
        *("T-T_T-0_first1", "T-T_T-0_first2", "T-T_T-0"),
        "T-T_0-T",
    ]


def test_leave_out_design_repeats_comparison_without_language():
    design = build_design("leave_out", {"strategy": "T-T/T-T", "language": "th"}, DEPTHS)
    assert design.comparisons == [
        ("T-T/T-T", "T-T/0-0"),
        ("T-T/T-T without th", "T-T/0-0 without th"),
    ]


def test_variant_overrides_base_training_config():
    strategy = TagStrategy.parse("T-T/0-T")
    variant = Variant(strategy, injected_layer_count=2, excluded_language="th")
    assert variant.apply_to(TrainingConfig(without_languages=("de",))) == TrainingConfig(
        strategy=strategy, decoder_injected_layers=(0, 1), without_languages=("de", "th")
    )
