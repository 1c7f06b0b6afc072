"""The experimental design of each study: the model variants to train, and the pairs to compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from keras_injection.errors import UserError
from keras_injection.models.architecture import ABLATIONS
from keras_injection.strategy import DEFAULT_STRATEGY, PAPER_STRATEGIES, TagStrategy
from keras_injection.studies.config import StudyConfig
from keras_injection.training.config import TrainingConfig

_PAPER_LAYERS_STRATEGY = "T-T/T-T"

# A study's entry under `studies` in study.json. Its keys depend on the study: `strategies` for
# "strategies", none for "dimensions", `strategy` for "layers", and `strategy` and, once it is
# chosen, `language` for "leave_out".
StudyOptions = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    """A model to train with each seed. Studies in the same directory reuse equal variants.

    Attributes:
        strategy: The tagging strategy.
        ablation: A key of `ABLATIONS`, if the dimensions differ from the strategy's default.
        injected_layer_count: Tags are injected into the first layers only. None means all layers.
        excluded_language: A language to exclude from training.
    """

    strategy: TagStrategy
    ablation: str | None = None
    injected_layer_count: int | None = None
    excluded_language: str | None = None

    def __str__(self) -> str:
        """The prefix of the variant's run directories, such as `T-T_0-T_first2`."""
        parts = [self.ablation or str(self.strategy).replace("/", "_")]
        if self.injected_layer_count:
            parts.append(f"first{self.injected_layer_count}")
        if self.excluded_language:
            parts.append(f"without-{self.excluded_language}")
        return "_".join(parts)

    def apply_to(self, config: TrainingConfig) -> TrainingConfig:
        overrides: dict[str, Any] = {"strategy": self.strategy, "ablation": self.ablation}
        if self.injected_layer_count:
            stack = "encoder" if self.strategy.encoder_injected else "decoder"
            overrides[f"{stack}_injected_layers"] = tuple(range(self.injected_layer_count))
        if self.excluded_language:
            overrides["without_languages"] = (*config.without_languages, self.excluded_language)
        return replace(config, **overrides)


class StudyRun(NamedTuple):
    variant: Variant
    seed: int

    def __str__(self) -> str:
        """The name of the run directory."""
        return f"{self.variant}_seed{self.seed}"


class StudyDesign(NamedTuple):
    variants: dict[str, Variant]  # By the label that the report shows.
    comparisons: list[tuple[str, str]]  # The labels of an injected variant and of its baseline.


def resolve_study_options(config: StudyConfig, study: str) -> StudyOptions:
    """Applies the defaults of `study` to the flags. `build_design` takes the result."""
    requested = config.training.strategy and TagStrategy.parse(config.training.strategy)
    if study == "strategies":
        strategies: Sequence[TagStrategy | str] = config.strategies or PAPER_STRATEGIES
        if requested and not config.strategies:
            baseline = get_baseline_strategy(requested)
            strategies = [baseline, requested] if baseline else [requested]
        names = (str(TagStrategy.parse(strategy)) for strategy in strategies)
        return {"strategies": list(dict.fromkeys(names))}
    if study == "dimensions":
        return {}
    strategy = TagStrategy.parse(
        requested or (_PAPER_LAYERS_STRATEGY if study == "layers" else DEFAULT_STRATEGY)
    )
    if not get_baseline_strategy(strategy):
        raise UserError(
            f"--study={study} compares a strategy with and without injection, so --strategy needs "
            f"injection and a text tag for the target, as in T-T/T-T; not {strategy}."
        )
    return {"strategy": str(strategy)}


def get_stack_depths(settings: Mapping[str, Any]) -> dict[str, int]:
    """The layer counts of "encoder" and "decoder", from the stored settings of a run or study."""
    return {"encoder": settings["num_layers"], "decoder": settings["num_decoder_layers"]}


def build_design(study: str, options: StudyOptions, depths: Mapping[str, int]) -> StudyDesign:
    match study:
        case "strategies":
            return _build_strategies_design(list(map(TagStrategy.parse, options["strategies"])))
        case "dimensions":
            return _build_dimensions_design()
        case "layers":
            return _build_layers_design(TagStrategy.parse(options["strategy"]), depths)
        case _:
            strategy = TagStrategy.parse(options["strategy"])
            return _build_leave_out_design(strategy, options.get("language"))


def get_baseline_strategy(strategy: TagStrategy) -> TagStrategy | None:
    """Returns the strategy with the same text tags and no injection.

    Returns None if `strategy` injects nothing, or if only injection identifies the target language.

    >>> names = "0-T/0-T", "0-0/T-T", "T-0/0-0"
    >>> [str(get_baseline_strategy(TagStrategy.parse(name))) for name in names]
    ['0-T/0-0', 'None', 'None']
    """
    has_baseline = strategy.injects and "T" in strategy.encoder_text + strategy.decoder_text
    return _remove_injection(strategy) if has_baseline else None


def _remove_injection(strategy: TagStrategy) -> TagStrategy:
    return replace(strategy, encoder_injected="", decoder_injected="")


def _build_strategies_design(strategies: Sequence[TagStrategy]) -> StudyDesign:
    comparisons = [
        (str(strategy), str(baseline))
        for strategy in strategies
        if (baseline := get_baseline_strategy(strategy)) in strategies
    ]
    return StudyDesign({str(strategy): Variant(strategy) for strategy in strategies}, comparisons)


def _build_dimensions_design() -> StudyDesign:
    # V1 and V2 have their strategies' default dimensions, so other studies can reuse their runs.
    variants = {
        name: Variant(strategy, None if name in ("V1", "V2") else name)
        for name, strategy in ABLATIONS.items()
    }
    return StudyDesign(variants, [("V2", "V1"), ("V3", "V1"), ("V4", "V1"), ("V5", "V6")])


def _build_layers_design(strategy: TagStrategy, depths: Mapping[str, int]) -> StudyDesign:
    strategy_by_stack = {
        "encoder": replace(strategy, decoder_injected=""),
        "decoder": replace(strategy, encoder_injected=""),
    }
    variants = {
        f"{stack}, {layer_count} of {depths[stack]}": Variant(
            stack_strategy,
            injected_layer_count=layer_count if layer_count < depths[stack] else None,
        )
        for stack, stack_strategy in strategy_by_stack.items()
        if stack_strategy.injects
        for layer_count in range(1, depths[stack] + 1)
    }
    baseline = {"no injection": Variant(_remove_injection(strategy))}
    return StudyDesign(baseline | variants, [(label, "no injection") for label in variants])


def _build_leave_out_design(strategy: TagStrategy, language: str | None) -> StudyDesign:
    """While `language` is None, the design has only the comparison on all languages."""
    variants, comparisons = _build_strategies_design([_remove_injection(strategy), strategy])
    if language:
        suffix = f" without {language}"
        variants |= {
            label + suffix: replace(variant, excluded_language=language)
            for label, variant in variants.items()
        }
        comparisons += [(label + suffix, baseline + suffix) for label, baseline in comparisons]
    return StudyDesign(variants, comparisons)
