"""Finds the translations that are furthest from their references, for a reader to inspect."""

import heapq
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.text.languages import Direction

_MAX_LINES, _MAX_LINES_PER_DIRECTION = 20, 3


class ScoredLine(NamedTuple):
    chrf: float
    direction: Direction
    line_number: int  # In the direction's files, from 1.
    source: str
    hypothesis: str
    reference: str


def find_worst_lines(
    texts: Mapping[Direction, ParallelText],
    hypotheses: Mapping[Direction, Sequence[str]],
    sentence_chrf: Mapping[Direction, Sequence[float]],
) -> list[ScoredLine]:
    """The lines with the lowest sentence chrF, worst first, and only a few of each direction."""
    candidates = []
    for direction, text in texts.items():
        rows = zip(text.sources, hypotheses[direction], text.references, strict=True)
        lines = (
            ScoredLine(chrf, direction, line_number, *row)
            for line_number, (chrf, row) in enumerate(
                zip(sentence_chrf[direction], rows, strict=True), 1
            )
        )
        candidates += heapq.nsmallest(_MAX_LINES_PER_DIRECTION, lines)
    return heapq.nsmallest(_MAX_LINES, candidates)
