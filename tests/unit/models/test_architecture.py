import keras
import pytest

from keras_injection import PAPER_STRATEGIES, TagInjectedBackbone, TagStrategy, UserError
from keras_injection.models.architecture import ABLATIONS, SIZES, Dimensions, choose_architecture


# The dimensions are `hidden_dim`, `intermediate_dim` and `num_layers`. The counts are those of
# Hugging Face's BART plus the tag kernels. That BART has two extra position embeddings per stack.
@pytest.mark.parametrize(
    ("ablation", "expected_dimensions", "bart_parameter_count"),
    [
        ("V1", (1024, 4096, 6), 374_022_144),
        ("V2", (1024, 2400, 6), 374_395_008),
        ("V3", (1024, 4796, 4), 374_388_192),
        ("V4", (896, 4096, 6), 372_691_968),
        ("V5", (1024, 4096, 6), 436_936_704),
        ("V6", (1024, 6656, 6), 436_967_424),
    ],
)
def test_ablation_matches_table_5_of_the_paper(ablation, expected_dimensions, bart_parameter_count):
    architecture = choose_architecture("paper", ABLATIONS[ablation], 192_000, ablation)
    intermediate_dim = architecture.injected_intermediate_dim or architecture.intermediate_dim
    dimensions = architecture.hidden_dim, intermediate_dim, architecture.num_layers
    assert dimensions == expected_dimensions
    with keras.StatelessScope(initialize_variables=False):  # Allocates no weights.
        built_count = TagInjectedBackbone(architecture, 192_000, [5, 6]).count_params()
    keras.utils.clear_session()  # Otherwise the next scope would initialize those variables.
    expected_count = bart_parameter_count - 4 * architecture.hidden_dim
    assert built_count == architecture.count_parameters(192_000) == expected_count


@pytest.mark.parametrize("size", ["tiny", "small", "base", "paper"])
def test_parameter_count_is_matched_across_strategies_and_injected_layers(size):
    architectures = [
        SIZES[size],
        choose_architecture(size, TagStrategy.parse("T-T/T-T"), 8000, None, [1], []),
        *(choose_architecture(size, strategy, 8000) for strategy in PAPER_STRATEGIES),
    ]
    counts = [architecture.count_parameters(8000) for architecture in architectures]
    assert max(counts) / min(counts) < 1.003


def test_parameter_count_is_matched_with_custom_dimensions():
    dimensions = Dimensions(hidden_dim=48, num_heads=3, num_encoder_layers=4, num_decoder_layers=1)
    plain, injected = (
        choose_architecture("small", TagStrategy.parse(notation), 300, dimensions=dimensions)
        for notation in ("T-T/0-0", "T-T/T-T")
    )
    assert Dimensions.from_architecture(injected) == (48, 192, 3, 4, 1)
    assert injected.decoder_injected_layers == (0,)
    built_count = TagInjectedBackbone(injected, 300, [5, 6]).count_params()
    assert built_count == injected.count_parameters(300)
    assert built_count == pytest.approx(plain.count_parameters(300), rel=0.003)


@pytest.mark.parametrize(
    ("notation", "arguments", "message"),
    [
        ("T-T/T-T", {"ablation": "V1"}, "V1 is a model without injection"),
        ("T-T/0-0", {"ablation": "V2"}, "V2 is a model with injection"),
        ("0-T/0-T", {"encoder_injected_layers": [0]}, "injects into the encoder"),
        ("T-T/T-T", {"decoder_injected_layers": [3]}, "layers 0 to 2"),
        ("0-0/S-T", {"decoder_injected_layers": []}, "no target tag"),
        ("T-T/T-T", {"dimensions": Dimensions(hidden_dim=130)}, r"\(4\) must divide .* \(130\)"),
        ("T-T/T-T", {"dimensions": Dimensions(intermediate_dim=100)}, "at least --hidden_dim"),
        (
            "T-T/T-T",
            {"dimensions": Dimensions(num_decoder_layers=1), "decoder_injected_layers": [1]},
            "decoder has layers 0 to 0",
        ),
    ],
)
def test_contradictory_arguments_are_rejected(notation, arguments, message):
    with pytest.raises(UserError, match=message):
        choose_architecture("small", TagStrategy.parse(notation), 8000, **arguments)
