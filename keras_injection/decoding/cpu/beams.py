"""One step of beam search for one sentence, by the rules of `decoding/beam_search.py`."""

from typing import NamedTuple

import numpy as np

from keras_injection.decoding.cpu.compilation import kernel, to_int64
from keras_injection.decoding.cpu.vectors import LANES, load, reduce_max
from keras_injection.decoding.rules import (
    LOOKAHEAD,
    MAX_RUN_LENGTHS,
    NEG_INF,
    PERIODS,
    REPETITION_PENALTY,
    SOURCE_RUN_RATIO,
)

# A hypothesis that consists of the one at the slot `parent`, and `token_id`. An array of them is a
# ranking: it is sorted by descending `score`, and an unused entry has the score `UNUSED`.
CANDIDATE = np.dtype([("score", np.float64), ("parent", np.int32), ("token_id", np.int32)])
UNUSED = NEG_INF / 2


class BeamSettings(NamedTuple):
    beam_size: int
    length_penalty: float
    repetition_guard: bool
    end_id: int


@kernel
def insert_candidate(ranking: np.ndarray, score: float, parent: int, token_id: int) -> None:
    """Drops the last entry, or the new one if its `score` is no higher."""
    index = len(ranking) - 1
    if not score > ranking[index].score:
        return
    while index and score > ranking[index - 1].score:
        ranking[index] = ranking[index - 1]
        index -= 1
    entry = ranking[index]
    entry.score, entry.parent, entry.token_id = score, parent, token_id


@kernel
def rank_extensions(
    candidates: np.ndarray,
    logits: np.ndarray,
    token_ids: np.ndarray,
    offset: float,
    tokens: np.ndarray,
    parent: int,
    min_run_limit: int,
) -> None:
    """Inserts the best extensions of the hypothesis at the slot `parent` into `candidates`.

    Args:
        logits: One for each of `token_ids`. The buffer must continue for another vector.
        offset: `logits + offset` is the log-probability of each extended hypothesis.
        min_run_limit: A run of up to this length never gets the repetition penalty.
    """
    threshold = candidates[len(candidates) - 1].score - offset
    for start in range(0, len(token_ids), LANES):
        if reduce_max(load(logits, (start,))) <= threshold:
            continue
        for column in range(start, min(start + LANES, len(token_ids))):
            if logits[column] > threshold:
                score, token_id = logits[column] + offset, to_int64(token_ids[column])
                if _exceeds_repetition_limit(tokens, parent, token_id, min_run_limit):
                    score += REPETITION_PENALTY
                insert_candidate(candidates, score, parent, token_id)
                threshold = candidates[len(candidates) - 1].score - offset


@kernel
def advance_beams(
    candidates: np.ndarray,
    finished: np.ndarray,
    tokens: np.ndarray,
    free_slot: int,
    length: int,
    max_length: int,
    settings: BeamSettings,
) -> int:
    """Moves the candidates that end to `finished`, and appends the others to `tokens`.

    If none of those can enter `finished`, the sentence is complete and nothing is appended. Returns
    the next free slot.
    """
    first_slot, divisor = free_slot, float(length) ** settings.length_penalty
    for index in range(len(candidates)):
        candidate = candidates[index]
        if candidate.score <= UNUSED:
            break
        if candidate.token_id == settings.end_id:
            parent_slot = to_int64(candidate.parent)
            insert_candidate(finished, candidate.score / divisor, parent_slot, settings.end_id)
        else:
            token, parent = tokens[free_slot], tokens[candidate.parent]
            token.token_id, token.parent = candidate.token_id, candidate.parent
            token.position, token.sentence = parent.position + 1, parent.sentence
            token.log_probability = candidate.score
            free_slot += 1
    if free_slot == first_slot:
        return free_slot
    divisor = float(min(length + LOOKAHEAD, max_length)) ** settings.length_penalty
    best_possible_score = tokens[first_slot].log_probability / divisor
    return free_slot if best_possible_score > finished[len(finished) - 1].score else first_slot


@kernel
def compute_min_run_limit(source_tokens: np.ndarray, last_slot: int) -> int:
    """The run length that the longest run of a source allows in its translation."""
    longest, first_slot = 0, last_slot - source_tokens[last_slot].position
    for index in range(len(PERIODS)):
        run_length = 0
        for slot in range(first_slot + PERIODS[index], last_slot + 1):
            earlier_id = source_tokens[slot - PERIODS[index]].token_id
            run_length = run_length + 1 if source_tokens[slot].token_id == earlier_id else 0
            longest = max(longest, run_length)
    return SOURCE_RUN_RATIO * longest


@kernel
def _exceeds_repetition_limit(
    tokens: np.ndarray, parent: int, token_id: int, min_run_limit: int
) -> bool:
    earlier = parent  # The slot that is one period before the new token.
    for index in range(len(PERIODS)):
        if earlier < 0:
            break
        if tokens[earlier].token_id == token_id:
            run_length, right, left = 1, parent, to_int64(tokens[earlier].parent)
            while left >= 0 and tokens[left].token_id == tokens[right].token_id:
                run_length += 1
                right, left = to_int64(tokens[right].parent), to_int64(tokens[left].parent)
            if run_length > max(to_int64(MAX_RUN_LENGTHS[index]), min_run_limit):
                return True
        earlier = to_int64(tokens[earlier].parent)
    return False
