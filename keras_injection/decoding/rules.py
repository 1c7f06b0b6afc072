"""The rules of search that every engine applies. Importing this module does not import Keras."""

import numpy as np

from keras_injection.text.vocabulary import Vocabulary

# The score of an invalid hypothesis. Sums change it slightly, so compare with `NEG_INF / 2`.
NEG_INF = -1e9

# A translation has at most `MAX_LENGTH_RATIO * source_length + MAX_LENGTH_OFFSET` tokens,
# including `</s>`.
MAX_LENGTH_RATIO, MAX_LENGTH_OFFSET = 4, 24

# Early stopping: a live hypothesis is abandoned if it would lose even after this many more tokens
# of probability 1. A lookahead up to the length limit would only let high-probability repetition
# win under length normalization.
LOOKAHEAD, EXACT_LOOKAHEAD = 2, 4

# The repetition guard. A run at period `p` is a series of consecutive tokens that each equal the
# token `p` positions earlier. In `a b a b a b`, the run at period 2 has length 4.
# An n-gram of up to 8 tokens may occur 4 times consecutively, and a single token 7 times. A run
# may also be `SOURCE_RUN_RATIO` times as long as the source's longest run.
PERIODS = np.arange(1, 9, dtype="int32")
MAX_RUN_LENGTHS = np.maximum(3 * PERIODS, 6)
SOURCE_RUN_RATIO = 2
# Added to the log-probability of a longer run. It is far above `NEG_INF`, so that a sentence always
# gets a translation.
REPETITION_PENALTY = -1e4


def get_suppressed_token_ids(vocabulary: Vocabulary, allow_placeholders: bool = True) -> list[int]:
    """The tokens that search never generates: the tags, and the special tokens except `</s>`.

    Exports do not `allow_placeholders`, since they have no pipeline that would restore a span.
    """
    special = vocabulary.special_tokens
    special_ids = special.pad_id, special.unknown_id, special.start_id, special.mask_id
    placeholder_ids = () if allow_placeholders else vocabulary.placeholder_ids
    return [*special_ids, *vocabulary.tag_ids.values(), *placeholder_ids]
