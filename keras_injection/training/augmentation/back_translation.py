"""Online back-translation through the pivot language (`--zero_shot_aids=bridge`).

Back-translation (Sennrich et al. 2016) trains on a real target with a machine-translated source.
Gu et al. (2019) apply it to zero-shot directions, and Zhang et al. (2020) do so online, with the
model in training. For the zero-shot direction de -> fr in an English-centric corpus:

1. Sample a real pair fr -> en.
2. Translate its English side into German, which is a supervised direction.
3. Score the round trip: the loss of the real English, given the synthetic German.
4. If that reconstruction loss is low (round-trip filtering), train on synthetic de -> real fr.
   With `--forward_translation`, the lowest are also trained as real fr -> synthetic de.

Each synthetic pair derives from a single real pair. Two real pairs are never joined, so even a
multi-way corpus gives no real pair in a zero-shot direction.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.decoding.config import SearchConfig
from keras_injection.decoding.engine import InferenceEngine
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.loading.data_loader import DataChunk
from keras_injection.text.languages import Direction
from keras_injection.text.vocabulary import PAD_ID
from keras_injection.training.augmentation.sampling import create_chunk_rng, sample_indices
from keras_injection.training.distribution.workers import WorkerGroup
from keras_injection.training.state import BackTranslationState

# The fraction of the budget after which the model's translations are good enough to train on.
BACK_TRANSLATION_START_PROGRESS = 0.75

_BACK_TRANSLATION_RATIO = 0.5  # Back-translations per real pair, before filtering.
# Greedy translations omit words. As sources they teach the model to add words, and as targets to
# drop them. So only the fraction with the lowest reconstruction loss is kept.
_KEPT_FRACTION = 0.75
_MAX_PIVOT_LENGTH = 108  # In tokens. The search for such a sentence fits the length bucket of 128.
# Search batches have a single target language, so each chunk concentrates on a few languages.
_SENTENCES_PER_PREFERRED_LANGUAGE, _MIN_PREFERRED_LANGUAGES = 400, 3
_GREEDY_SEARCH = SearchConfig(beam_size=1)


class _Requests(NamedTuple):
    real_pairs: TokenizedPairs  # The target of each is the pivot sentence to translate.
    output_tag_ids: np.ndarray  # The language to translate each pivot sentence into.


class BackTranslator:
    """Generates pairs in the zero-shot directions of `corpus`. Every worker must call it in step.

    Args:
        engine: Searches and scores with the weights in training.
        corpus: Gives the supervised and the zero-shot directions.
        workers: The workers that divide the search between them.
        state: Holds the translations of the current chunk. They go into checkpoints, since the
            weights that produced them no longer exist when a run resumes.
        seed: With the chunk index, determines which sentences are translated into which language.
        reversed_fraction: The fraction of translations that are also trained on as targets.
    """

    def __init__(
        self,
        engine: InferenceEngine,
        corpus: PreparedCorpus,
        workers: WorkerGroup,
        state: BackTranslationState,
        seed: int,
        reversed_fraction: float = 0.0,
    ) -> None:
        self.engine, self.workers, self.state = engine, workers, state
        self.seed = seed
        self.max_token_count, self.reversed_fraction = corpus.max_sentence_length, reversed_fraction
        # The token id of each row and column of the direction matrices. Control tokens that are
        # no language have an empty one: the shape is part of what the seed reproduces.
        control_ids = np.array(engine.vocabulary.control_ids)
        self.axis_ids = control_ids[control_ids <= max(engine.vocabulary.tag_ids.values())]
        self.is_supervised = self._build_direction_matrix(corpus.supervised_directions)
        self.is_zero_shot = self._build_direction_matrix(corpus.zero_shot_directions)

    def activate(self) -> bool:
        """Starts back-translation from the next chunk. Returns False if it was already active."""
        was_active, self.state.active = self.state.active, True
        return not was_active

    def generate_pairs(self, chunk: DataChunk) -> list[TokenizedPairs]:
        """Returns the kept and the reversed pairs, or `[]` if `chunk` has no back-translations."""
        state, is_resuming = self.state, chunk.start.batch_index > 0
        if not is_resuming:
            state.token_ids, state.reconstruction_losses = [], []
        if not (state.token_ids if is_resuming else state.active):
            return []
        real_pairs, output_tag_ids = self._sample_requests(chunk)
        if not len(real_pairs):
            return []
        if not is_resuming:
            state.token_ids = self._translate_greedily(real_pairs.targets, output_tag_ids)
        translations = TokenSequences.from_lists(state.token_ids, output_tag_ids.tolist())
        if not is_resuming:
            round_trips = TokenizedPairs(translations, real_pairs.targets)
            state.reconstruction_losses = self._compute_reconstruction_losses(round_trips)
            self.engine.release_memory()
        return filter_back_translations(
            translations, real_pairs.sources, state.reconstruction_losses, self.reversed_fraction
        )

    def _build_direction_matrix(self, directions: Iterable[Direction]) -> np.ndarray:
        """A boolean matrix that is True at [source, target] for each of `directions`."""
        tag_ids = self.engine.vocabulary.tag_ids
        matrix = np.zeros((len(self.axis_ids), len(self.axis_ids)), bool)
        for source, target in directions:
            row, column = np.searchsorted(self.axis_ids, [tag_ids[source], tag_ids[target]])
            matrix[row, column] = True
        return matrix

    def _sample_requests(self, chunk: DataChunk) -> _Requests:
        """Samples real pairs such as fr -> en, and a third language such as de for each.

        A third language is a candidate if en -> de is supervised and de -> fr is zero-shot.
        """
        pairs, rng = chunk.pairs, create_chunk_rng(self.seed, chunk.start.chunk_index)
        source_indices = np.searchsorted(self.axis_ids, pairs.sources.tag_ids)
        pivot_indices = np.searchsorted(self.axis_ids, pairs.targets.tag_ids)
        # (pairs, languages)
        is_candidate = self.is_supervised[pivot_indices] & self.is_zero_shot.T[source_indices]
        is_eligible = is_candidate.any(axis=1) & (pairs.targets.lengths <= _MAX_PIVOT_LENGTH)
        pair_indices = sample_indices(is_eligible, _BACK_TRANSLATION_RATIO, rng)
        is_candidate = is_candidate[pair_indices]

        # Each pair takes a random candidate, and a preferred language before any other.
        shuffled_languages = rng.permutation(np.flatnonzero(is_candidate.any(axis=0)))
        preferred_count = max(
            len(pair_indices) // _SENTENCES_PER_PREFERRED_LANGUAGE, _MIN_PREFERRED_LANGUAGES
        )
        priorities = rng.uniform(1, 2, is_candidate.shape)
        priorities[:, shuffled_languages[:preferred_count]] += 1
        output_tag_ids = self.axis_ids[np.argmax(priorities * is_candidate, axis=1)]
        return _Requests(pairs.take(pair_indices), output_tag_ids)

    def _translate_greedily(
        self, pivot_sentences: TokenSequences, output_tag_ids: np.ndarray
    ) -> list[list[int]]:
        """Translates this worker's shard of the sentences, then all-reduces the token ids.

        An output that is unfinished, or longer than `max_token_count`, becomes an empty list.
        """
        by_language = np.argsort(output_tag_ids, kind="stable")
        local_indices = np.array_split(by_language, self.workers.world_size)[self.workers.rank]
        n_best_lists = self.engine.search(
            pivot_sentences.take(local_indices),
            output_tag_ids[local_indices],
            _GREEDY_SEARCH,
            retry_unfinished=False,
        )
        padded_ids = np.zeros((len(output_tag_ids), self.max_token_count), np.int32)
        for row, hypotheses in zip(local_indices, n_best_lists, strict=True):
            if hypotheses and len(token_ids := hypotheses[0].token_ids) <= self.max_token_count:
                padded_ids[row, : len(token_ids)] = token_ids
        return [row[row != PAD_ID].tolist() for row in self.workers.all_reduce_integers(padded_ids)]

    def _compute_reconstruction_losses(self, round_trips: TokenizedPairs) -> list[int]:
        """Each target's loss per token, in thousandths of a nat: integers all-reduce exactly."""
        workers = self.workers
        losses = self.engine.compute_packed_nll(round_trips, workers.rank, workers.world_size)
        millinats = (1000 * losses / (round_trips.targets.lengths + 1)).astype(np.int32)
        return workers.all_reduce_integers(millinats).tolist()


def filter_back_translations(
    translations: TokenSequences,
    real_sentences: TokenSequences,
    reconstruction_losses: list[int],
    reversed_fraction: float,
) -> list[TokenizedPairs]:
    """Round-trip filtering. Returns the pairs synthetic -> real, then the pairs real -> synthetic.

    Each output language is ranked separately, or the hardest would lose all of its pairs.
    """
    quantiles = np.ones(len(translations))  # 0 for the lowest loss; 1 for an empty translation.
    by_loss = np.argsort(reconstruction_losses, kind="stable")
    by_loss = by_loss[translations.lengths[by_loss] > 0]
    for tag_id in np.unique(translations.tag_ids):
        indices = by_loss[translations.tag_ids[by_loss] == tag_id]
        quantiles[indices] = np.linspace(0, 1, len(indices), endpoint=False)
    kept_indices = np.flatnonzero(quantiles < _KEPT_FRACTION)
    reversed_indices = np.flatnonzero(quantiles < reversed_fraction)
    return [
        TokenizedPairs(translations, real_sentences).take(kept_indices),
        TokenizedPairs(real_sentences, translations).take(reversed_indices),
    ]
