"""Selects the sentence pairs that `eval` scores: reads the test set, and filters it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from keras_injection.errors import UserError
from keras_injection.evaluation.config import EvaluationConfig
from keras_injection.evaluation.overlap import TrainingOverlap, find_training_overlap
from keras_injection.evaluation.training_corpus import find_training_corpus
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.pipelines.preparation.evaluation_corpus import read_test_corpus
from keras_injection.storage.run_directory import RunDirectory
from keras_injection.text.languages import Direction, resolve_directions

_MAX_LISTED_DIRECTIONS = 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EvaluationInputs:
    """The pairs to score, and a record of those that were excluded.

    Attributes:
        corpus_name: The test set's name in the report.
        is_demo: Whether the test set is from the demo corpus.
        texts: The pairs to score: no training overlap, at most `max_sentences` per direction.
        skipped_directions: The requested directions for which the test set has no text.
        overlap: The pairs that were excluded because they overlap with the training data.
    """

    corpus_name: str
    is_demo: bool
    texts: Mapping[Direction, ParallelText]
    skipped_directions: Sequence[Direction]
    overlap: TrainingOverlap


def read_evaluation_inputs(
    config: EvaluationConfig, languages: Sequence[str], pivot_language: str
) -> EvaluationInputs:
    """Reads `config.corpus`, or a prepared corpus's split, for a model of `languages`."""
    run_directory = RunDirectory(Path(config.run_dir))
    corpus = None if config.corpus else _open_prepared_corpus(config, run_directory)
    if corpus is None:
        corpus_name = ", ".join(Path(path).name for path in config.corpus)
        available_texts = read_test_corpus(
            config.corpus, languages, pivot_language, config.language_map, config.encoding
        )
    else:
        corpus_name = f"{corpus.directory.name} ({config.split})"
        available_texts = corpus.read_parallel_texts(config.split)

    requested_directions = resolve_directions(config.directions, languages) or [
        Direction(*pair) for pair in permutations(languages, 2)
    ]
    skipped_directions = _find_missing_directions(requested_directions, available_texts)
    requested_texts = {
        direction: available_texts[direction]
        for direction in requested_directions
        if direction in available_texts
    }
    overlap = find_training_overlap(run_directory, requested_texts, corpus)
    if config.compare:
        baseline_directory = RunDirectory(Path(config.compare))
        overlap = overlap.merge_with(
            find_training_overlap(baseline_directory, requested_texts, corpus)
        )
    return EvaluationInputs(
        corpus_name=corpus_name,
        is_demo=corpus is not None and corpus.is_demo,
        texts=_select_scored_pairs(requested_texts, overlap, config.max_sentences),
        skipped_directions=skipped_directions,
        overlap=overlap,
    )


def _open_prepared_corpus(config: EvaluationConfig, run_directory: RunDirectory) -> PreparedCorpus:
    if config.data_dir:
        return PreparedCorpus.open(Path(config.data_dir))
    try:
        return find_training_corpus(run_directory)
    except UserError as error:
        raise UserError(
            f"{error} Pass a prepared corpus as --data_dir, or parallel text as --corpus."
        ) from error


def _find_missing_directions(
    requested_directions: Sequence[Direction], texts: Mapping[Direction, ParallelText]
) -> list[Direction]:
    """Logs a warning if some directions have no text, and raises `UserError` if none has any."""
    missing = [direction for direction in requested_directions if direction not in texts]
    if missing:
        listing = ", ".join(map(str, missing[:_MAX_LISTED_DIRECTIONS]))
        listing += ", …" if len(missing) > _MAX_LISTED_DIRECTIONS else ""
        if len(missing) == len(requested_directions):
            raise UserError(
                f"There is no held-out text for {listing}. Pass parallel text as --corpus."
            )
        logger.warning(f"Skipped {len(missing):,} directions that have no text: {listing}")
    return missing


def _select_scored_pairs(
    texts: Mapping[Direction, ParallelText], overlap: TrainingOverlap, max_sentences: int | None
) -> dict[Direction, ParallelText]:
    if not (remaining_texts := overlap.remove_from(texts)):
        raise UserError(
            f"Nothing is left to score: all {overlap.excluded_pair_count:,} test pairs overlap "
            "with the run's training data. Pass held-out text as --corpus, or omit --corpus and "
            "--data_dir to use the test set of the training corpus."
        )
    return {
        direction: ParallelText(text.sources[:max_sentences], text.references[:max_sentences])
        for direction, text in remaining_texts.items()
    }
