"""Detects test set contamination: test pairs that overlap with a run's training corpus.

A test pair overlaps if its source or its reference equals a training sentence in any language.
`prepare` separates its held-out sets by the same rule. Comparing sentences, not pairs, also covers
a zero-shot pair whose two sides were each trained on with the pivot language.

Shards store token ids, so the test sentences are tokenized and compared with one shard at a time.
Memory use is that of the test set and one shard, whatever the size of the training corpus.
"""

import itertools
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import sentencepiece
from tqdm import tqdm

from keras_injection.errors import UserError
from keras_injection.evaluation.training_corpus import find_training_corpus
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.pipelines.format.records import encode_token_ids, read_encoded_token_ids
from keras_injection.storage.run_directory import RunDirectory
from keras_injection.text.languages import Direction

_TOKENIZATION_BATCH_SIZE = 10_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingOverlap:
    """The test pairs to exclude from scoring.

    Attributes:
        pair_counts: The number of test pairs in each direction, including the overlapping ones.
        indices: For each direction that has overlapping pairs, their ascending zero-based indices.
        is_checked: False if the training corpus could not be read, so that the overlap is unknown.
        warning: What could not be checked, and why.
    """

    pair_counts: Mapping[Direction, int]
    indices: Mapping[Direction, list[int]] = field(default_factory=dict)
    is_checked: bool = True
    warning: str | None = None

    @property
    def excluded_pair_count(self) -> int:
        return sum(map(len, self.indices.values()))

    def remove_from(self, texts: Mapping[Direction, ParallelText]) -> dict[Direction, ParallelText]:
        """Returns `texts` without the overlapping pairs, or any direction that becomes empty."""
        remaining_texts = {}
        for direction, text in texts.items():
            excluded_indices = self.indices.get(direction, ())
            if indices := sorted(set(range(len(text.sources))).difference(excluded_indices)):
                remaining_texts[direction] = ParallelText(
                    [text.sources[index] for index in indices],
                    [text.references[index] for index in indices],
                )
        return remaining_texts

    def merge_with(self, other: TrainingOverlap) -> TrainingOverlap:
        """The pairs that overlap with either run's training data, of the same test set."""
        indices = {
            direction: sorted({*self.indices.get(direction, ()), *other.indices.get(direction, ())})
            for direction in self.pair_counts
            if direction in self.indices or direction in other.indices
        }
        warning = " ".join(dict.fromkeys(filter(None, [self.warning, other.warning])))
        is_checked = self.is_checked and other.is_checked
        return TrainingOverlap(self.pair_counts, indices, is_checked, warning or None)

    def to_json(self) -> dict[str, Any]:
        """Returns the `training_overlap` entry of `scores.json`."""
        return {
            "checked": self.is_checked,
            "warning": self.warning,
            "test_pairs": sum(self.pair_counts.values()),
            "excluded_pairs": self.excluded_pair_count if self.is_checked else None,
            "excluded_by_direction": {
                str(direction): len(indices) for direction, indices in self.indices.items()
            },
            "emptied_directions": [
                str(direction)
                for direction, indices in self.indices.items()
                if len(indices) == self.pair_counts[direction]
            ],
        }


def find_training_overlap(
    run_directory: RunDirectory,
    texts: Mapping[Direction, ParallelText],
    test_corpus: PreparedCorpus | None,
) -> TrainingOverlap:
    """Compares `texts` with the run's corpus. `test_corpus` is their origin, if it is prepared."""
    pair_counts = {direction: len(text.sources) for direction, text in texts.items()}
    sentences = (
        sentence for text in texts.values() for sentence in (*text.sources, *text.references)
    )
    try:
        settings = run_directory.read_config().settings
        if test_corpus and test_corpus.fingerprint == settings["corpus"]:
            trained_sentences: set[str] = set()  # `prepare` excluded them from the shards.
        else:
            corpus = find_training_corpus(run_directory)
            corpus = corpus.exclude_languages(settings["without_languages"] or ())
            trained_sentences = _find_trained_sentences(corpus, sentences)
    except UserError as error:
        warning = f"Overlap with the training data is unknown, so scores may be too high. {error}"
        logger.warning(warning)
        return TrainingOverlap(pair_counts, is_checked=False, warning=warning)
    indices_by_direction = {
        direction: [
            index
            for index, pair in enumerate(zip(text.sources, text.references, strict=True))
            if not trained_sentences.isdisjoint(pair)
        ]
        for direction, text in texts.items()
    }
    return TrainingOverlap(
        pair_counts,
        {direction: indices for direction, indices in indices_by_direction.items() if indices},
        warning="Overlap with the training data of the --init_from model is unknown."
        if settings.get("init_from")
        else None,
    )


def _find_trained_sentences(corpus: PreparedCorpus, sentences: Iterable[str]) -> set[str]:
    """Returns those of the normalized, non-empty `sentences` that occur in any training pair."""
    processor = sentencepiece.SentencePieceProcessor(model_proto=corpus.vocabulary.proto)
    encoded_ids: dict[str, bytes] = {}
    for batch in itertools.batched(set(sentences), _TOKENIZATION_BATCH_SIZE, strict=False):
        tokenized = zip(batch, processor.encode(list(batch)), strict=True)
        if token_ids := {sentence: ids for sentence, ids in tokenized if ids}:
            encoded_ids.update(zip(token_ids, encode_token_ids([*token_ids.values()]), strict=True))
    unmatched = set(encoded_ids.values())
    shard_paths = [path for pair in corpus.language_pairs for path in pair.shard_paths]
    for path in tqdm(shard_paths, "Checking for training overlap", disable=None, leave=False):
        unmatched.difference_update(read_encoded_token_ids(path))
    return {sentence for sentence, encoded in encoded_ids.items() if encoded not in unmatched}
