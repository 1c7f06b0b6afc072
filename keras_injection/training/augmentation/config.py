"""Which data augmentations a run uses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AugmentationConfig:
    """The parsed `--zero_shot_aids`, where back-translation has the name `bridge`.

    >>> str(AugmentationConfig(back_translation=True, denoising=True)), str(AugmentationConfig())
    ('bridge,denoise', 'none')
    """

    back_translation: bool = False
    denoising: bool = False
    forward_translation: float = 0.0  # The fraction of back-translations also trained in reverse.

    @property
    def is_enabled(self) -> bool:
        return self.back_translation or self.denoising

    def __str__(self) -> str:
        names = ["bridge"] * self.back_translation + ["denoise"] * self.denoising
        return ",".join(names) or "none"
