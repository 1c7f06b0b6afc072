"""What the text pipeline needs from an engine."""

from typing import NamedTuple, Protocol

import numpy as np

from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.shortlist import VocabularyShortlists
from keras_injection.text.vocabulary import Vocabulary


class TokenHypothesis(NamedTuple):
    token_ids: list[int]  # Without special tokens.
    score: float


class SearchEngine(Protocol):
    """Thread-safe search and scoring. A sentence's result does not depend on the others."""

    vocabulary: Vocabulary
    shortlists: VocabularyShortlists

    def search(
        self,
        sources: TokenSequences,
        target_tag_ids: np.ndarray,
        config: SearchConfig,
        *,
        retry_unfinished: bool = True,
    ) -> list[list[TokenHypothesis]]:
        """The `config.n_best` best translations of each source, best first.

        Args:
            sources: The source sentences, without special tokens.
            target_tag_ids: The tag of each sentence's target language.
            config: Unless `config.exact`, search uses the vocabulary shortlists, and may use int8.
            retry_unfinished: If false, search may give up on a translation that grows much longer
                than its source. That sentence then gets no hypothesis.
        """
        ...

    def estimate_scores(self, pairs: TokenizedPairs) -> np.ndarray:
        """The log-probability of each target, including `</s>`, in the precision of search."""
        ...
