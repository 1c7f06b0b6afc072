"""Model sizes and the paper's ablations, with parameter counts matched across strategies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from keras_injection.errors import UserError
from keras_injection.strategy import TagStrategy
from keras_injection.text.vocabulary import MAX_POSITIONS

PAPER_VOCABULARY_SIZE = 192_000


@dataclass(frozen=True)
class Architecture:
    """The dimensions of a backbone. Layers are numbered from 0.

    The encoder has `num_layers` layers. So has the decoder, unless `num_decoder_layers` is given.
    The feed-forward layers have `intermediate_dim` units without injection, and
    `injected_intermediate_dim` units with it.
    """

    hidden_dim: int
    num_layers: int
    num_heads: int
    intermediate_dim: int
    injected_intermediate_dim: int = 0
    encoder_injected_layers: tuple[int, ...] = ()
    decoder_injected_layers: tuple[int, ...] = ()
    num_decoder_layers: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "num_decoder_layers", self.num_decoder_layers or self.num_layers)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Reads the stored form, the `architecture` entry of a backbone's config."""
        return cls(
            hidden_dim=config["hidden_dim"],
            num_layers=config["num_layers"],
            num_heads=config["num_heads"],
            intermediate_dim=config["intermediate_dim"],
            injected_intermediate_dim=config.get("injected_intermediate_dim", 0),
            encoder_injected_layers=tuple(config.get("encoder_injected_layers", ())),
            decoder_injected_layers=tuple(config.get("decoder_injected_layers", ())),
            num_decoder_layers=config.get("num_decoder_layers", 0),
        )

    def count_parameters(self, vocabulary_size: int) -> int:
        hidden_dim = self.hidden_dim
        # The parameter count of each kind of sublayer, including its layer norm.
        norm = 2 * hidden_dim
        attention = 4 * (hidden_dim + 1) * hidden_dim + norm
        feed_forward = self.intermediate_dim * (2 * hidden_dim + 1) + hidden_dim + norm
        injected_feed_forward = (
            self.injected_intermediate_dim * (3 * hidden_dim + 1)
            + hidden_dim**2
            + hidden_dim
            + norm
        )
        injected_layer_count = len(self.encoder_injected_layers + self.decoder_injected_layers)
        return (
            (vocabulary_size + 2 * MAX_POSITIONS) * hidden_dim
            + 2 * norm
            + self.num_layers * (attention + feed_forward)
            + self.num_decoder_layers * (2 * attention + feed_forward)
            + injected_layer_count * (injected_feed_forward - feed_forward)
        )


class Dimensions(NamedTuple):
    """The dimensions that have flags. Each one that is not `None` overrides that of a size."""

    hidden_dim: int | None = None
    intermediate_dim: int | None = None
    num_heads: int | None = None
    num_encoder_layers: int | None = None
    num_decoder_layers: int | None = None

    @classmethod
    def from_architecture(cls, architecture: Architecture) -> Self:
        return cls(
            architecture.hidden_dim,
            architecture.intermediate_dim,
            architecture.num_heads,
            architecture.num_layers,
            architecture.num_decoder_layers,
        )

    def apply_to(self, architecture: Architecture) -> Architecture:
        """Without `intermediate_dim`, its ratio to `hidden_dim` stays that of `architecture`."""
        hidden_dim = self.hidden_dim or architecture.hidden_dim
        num_heads = self.num_heads or architecture.num_heads
        if hidden_dim % num_heads:
            raise UserError(f"--num_heads ({num_heads}) must divide --hidden_dim ({hidden_dim}).")
        scaled_dim = architecture.intermediate_dim * hidden_dim // architecture.hidden_dim
        return replace(
            architecture,
            hidden_dim=hidden_dim,
            intermediate_dim=self.intermediate_dim or scaled_dim,
            num_heads=num_heads,
            num_layers=self.num_encoder_layers or architecture.num_layers,
            num_decoder_layers=self.num_decoder_layers or architecture.num_decoder_layers,
        )


SIZES = {
    "tiny": Architecture(hidden_dim=96, num_layers=2, num_heads=4, intermediate_dim=384),
    "mini": Architecture(hidden_dim=160, num_layers=3, num_heads=4, intermediate_dim=640),
    "small": Architecture(hidden_dim=256, num_layers=3, num_heads=4, intermediate_dim=1024),
    "base": Architecture(hidden_dim=512, num_layers=6, num_heads=8, intermediate_dim=2048),
    "paper": Architecture(hidden_dim=1024, num_layers=6, num_heads=16, intermediate_dim=4096),
}

_NO_OVERRIDES = Dimensions()
_BASELINE, _INJECTED = TagStrategy.parse("T-T/0-0"), TagStrategy.parse("T-T/T-T")
# The variants of the paper's Table 5, and the strategy that each was trained with.
ABLATIONS = {f"V{number}": _BASELINE if number in (1, 6) else _INJECTED for number in range(1, 7)}


def choose_architecture(
    size: str,
    strategy: TagStrategy,
    vocabulary_size: int,
    ablation: str | None = None,
    encoder_injected_layers: Sequence[int] | None = None,
    decoder_injected_layers: Sequence[int] | None = None,
    dimensions: Dimensions = _NO_OVERRIDES,
) -> Architecture:
    """Adds injection to the given layers (all by default), at an equal parameter count.

    Injection adds the tag kernels, so `injected_intermediate_dim` is reduced until the count is
    closest to that of `SIZES[size]` with `dimensions`. That is variant V2 of the paper's Table 5.
    V3 reduces the depth of both stacks instead, and V4 `hidden_dim`. V5 reduces nothing, and V6 has
    no injection and the parameter count of V5.

    >>> choose_architecture("paper", _INJECTED, 192_000).injected_intermediate_dim
    2400
    """
    if ablation and ABLATIONS[ablation].injects != strategy.injects:
        raise UserError(
            f"{ablation} is a model {'without' if strategy.injects else 'with'} injection, which "
            f"contradicts {strategy}. Omit --strategy to use {ABLATIONS[ablation]}."
        )
    baseline = dimensions.apply_to(SIZES[size])
    if size == "paper":  # Gives the dimensions of Table 5 for any corpus.
        vocabulary_size = PAPER_VOCABULARY_SIZE

    def match_parameter_count(
        reference: Architecture, template: Architecture, field_name: str, multiple: int
    ) -> Architecture:
        """`template`, with the value of `field_name` whose count is closest to `reference`'s."""
        reference_count = reference.count_parameters(vocabulary_size)
        values: Sequence[Any] = range(multiple, 3 * baseline.intermediate_dim, multiple)
        return min(
            (replace(template, **{field_name: value}) for value in values),
            key=lambda option: abs(option.count_parameters(vocabulary_size) - reference_count),
        )

    # Round dimensions suit matmul kernels, and this multiple gives the paper's 2400.
    multiple = max(baseline.hidden_dim // 32, 1)
    layer_indices = encoder_injected_layers, decoder_injected_layers
    injected = _add_injection(baseline, strategy, *layer_indices)
    if ablation == "V6":
        reference = _add_injection(baseline, _INJECTED, None, None)
        return match_parameter_count(reference, baseline, "intermediate_dim", multiple)
    if ablation == "V5" or injected == baseline:
        return injected
    if baseline.intermediate_dim < baseline.hidden_dim:
        raise UserError(
            f"--intermediate_dim ({baseline.intermediate_dim}) must be at least --hidden_dim "
            f"({baseline.hidden_dim}) with injection, whose tag kernels replace feed-forward units."
        )
    if ablation == "V4":
        return match_parameter_count(baseline, injected, "hidden_dim", baseline.num_heads)
    reduced = match_parameter_count(baseline, injected, "injected_intermediate_dim", multiple)
    if ablation == "V3":
        shallow = replace(
            baseline,
            num_layers=round(baseline.num_layers * 2 / 3),
            num_decoder_layers=round(baseline.num_decoder_layers * 2 / 3),
        )
        shallow = _add_injection(shallow, strategy, *layer_indices)
        return match_parameter_count(reduced, shallow, "injected_intermediate_dim", 1)
    return reduced


def get_nearest_size(hidden_dim: int) -> str:
    """The size whose default hyperparameters suit `hidden_dim`."""
    return min(SIZES, key=lambda size: abs(SIZES[size].hidden_dim - hidden_dim))


def _add_injection(
    baseline: Architecture,
    strategy: TagStrategy,
    encoder_layers: Sequence[int] | None,
    decoder_layers: Sequence[int] | None,
) -> Architecture:
    encoder_layers = _resolve_injected_layers(
        "encoder", encoder_layers, strategy.encoder_injected, baseline.num_layers
    )
    decoder_layers = _resolve_injected_layers(
        "decoder", decoder_layers, strategy.decoder_injected, baseline.num_decoder_layers
    )
    # `TagStrategy` raises if the selected layers remove the only target tag.
    replace(
        strategy,
        encoder_injected=strategy.encoder_injected if encoder_layers else "",
        decoder_injected=strategy.decoder_injected if decoder_layers else "",
    )
    has_injection = encoder_layers or decoder_layers
    return replace(
        baseline,
        injected_intermediate_dim=baseline.intermediate_dim if has_injection else 0,
        encoder_injected_layers=encoder_layers,
        decoder_injected_layers=decoder_layers,
    )


def _resolve_injected_layers(
    stack: str, requested: Sequence[int] | None, injected_tags: str, num_layers: int
) -> tuple[int, ...]:
    if requested is None:
        return tuple(range(num_layers)) if injected_tags else ()
    if requested and not injected_tags:
        raise UserError(
            f"--{stack}_injected_layers needs a strategy that injects into the {stack}, "
            "such as T-T/T-T."
        )
    if not set(requested) <= set(range(num_layers)):
        raise UserError(
            f"The {stack} has layers 0 to {num_layers - 1}, but --{stack}_injected_layers "
            f"is {list(requested)}."
        )
    return tuple(sorted(set(requested)))
