"""The engine of a Keras model, which selects the CPU engine or the Keras engine for each call."""

import threading

import numpy as np

from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.decoding.backbone_weights import (
    WeightSnapshot,
    has_standard_layers,
    read_backbone_weights,
)
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.interface import SearchEngine, TokenHypothesis
from keras_injection.decoding.keras_engine import KerasEngine
from keras_injection.decoding.shortlist import VocabularyShortlists
from keras_injection.models.backbone import TagInjectedBackbone
from keras_injection.runtime.backend import runs_on_cpu
from keras_injection.strategy import TagStrategy
from keras_injection.text.vocabulary import Vocabulary


class InferenceEngine:
    """A `SearchEngine` that always uses the current weights of `backbone`.

    Args:
        backbone: The model.
        strategy: The positions of the language tags.
        vocabulary: The special tokens and tags.
        seen_tokens: The source of the vocabulary shortlists. See `VocabularyShortlists`.
    """

    def __init__(
        self,
        backbone: TagInjectedBackbone,
        strategy: TagStrategy,
        vocabulary: Vocabulary,
        seen_tokens: np.ndarray,
    ) -> None:
        self.backbone, self.strategy, self.vocabulary = backbone, strategy, vocabulary
        self.shortlists = VocabularyShortlists(seen_tokens, vocabulary)
        self._keras_engine = KerasEngine(backbone, strategy, vocabulary, self.shortlists)
        self._conversion: tuple[WeightSnapshot, SearchEngine] | None = None
        self._conversion_lock = threading.Lock()

    @property
    def uses_cpu_engine(self) -> bool:
        """Whether the int8 CPU engine runs everything except exact search and `score_pairs`."""
        return runs_on_cpu() and has_standard_layers(self.backbone)

    def search(
        self,
        sources: TokenSequences,
        target_tag_ids: np.ndarray,
        config: SearchConfig,
        *,
        retry_unfinished: bool = True,
    ) -> list[list[TokenHypothesis]]:
        """See `SearchEngine`."""
        is_quantized = not config.exact and self.uses_cpu_engine
        engine = self._get_cpu_engine() if is_quantized else self._keras_engine
        return engine.search(sources, target_tag_ids, config, retry_unfinished=retry_unfinished)

    def score_pairs(self, pairs: TokenizedPairs) -> np.ndarray:
        """The log-probability of each target, including `</s>`, without quantization."""
        return self._keras_engine.estimate_scores(pairs)

    def estimate_scores(self, pairs: TokenizedPairs) -> np.ndarray:
        """See `SearchEngine`."""
        engine = self._get_cpu_engine() if self.uses_cpu_engine else self._keras_engine
        return engine.estimate_scores(pairs)

    def compute_packed_nll(
        self, pairs: TokenizedPairs, rank: int = 0, world_size: int = 1, exact: bool = False
    ) -> np.ndarray:
        """`-estimate_scores(pairs)`, computed without padding. It need not be batch-invariant.

        Worker `rank` of `world_size` computes its shard, and returns 0 for the other pairs. The sum
        of the workers' results is independent of `world_size`. `exact` disables quantization.
        """
        if exact or not self.uses_cpu_engine:
            return self._keras_engine.compute_packed_nll(pairs, rank, world_size)
        losses, indices = np.zeros(len(pairs)), np.arange(rank, len(pairs), world_size)
        losses[indices] = -self.estimate_scores(pairs.take(indices))
        return losses

    def release_memory(self) -> None:
        """Frees the CPU engine's copy of the weights, which is outdated once training continues."""
        with self._conversion_lock:
            self._conversion = None

    def _get_cpu_engine(self) -> SearchEngine:
        """Quantizes the weights again if any has changed since the last call."""
        from keras_injection.decoding.cpu.engine import CpuEngine  # Imports Numba.

        with self._conversion_lock:
            if not (self._conversion and self._conversion[0].is_current()):
                self._conversion = None  # Frees the outdated copy first.
                snapshot, weights = (
                    WeightSnapshot(self.backbone),
                    read_backbone_weights(self.backbone),
                )
                engine = CpuEngine(weights, self.strategy, self.vocabulary, self.shortlists)
                self._conversion = snapshot, engine
            return self._conversion[1]
