"""Estimates how often each token is a label in each target language."""

import numpy as np

from keras_injection.batching.sequences import TokenSequences
from keras_injection.text.vocabulary import Vocabulary

# Added to each count, by whether the token occurs anywhere in the language's training text.
_SEEN_PRIOR, _UNSEEN_PRIOR = 0.5, 0.05


def count_labels(vocabulary: Vocabulary, targets: TokenSequences) -> np.ndarray:
    """The counts in `targets`, with `</s>`, as float32 `(language_count, vocabulary_size)`."""
    counts = np.zeros((len(vocabulary.languages), vocabulary.size), np.float32)
    rows = get_language_indices(vocabulary, targets.tag_ids)
    np.add.at(counts, (np.repeat(rows, targets.lengths), targets.token_ids), 1)
    np.add.at(counts[:, vocabulary.special_tokens.end_id], rows, 1)
    return counts


def smooth_counts(counts: np.ndarray, seen_tokens: np.ndarray) -> np.ndarray:
    """Makes the counts of a sample positive. `seen_tokens` marks the tokens of the whole corpus."""
    return counts + np.where(seen_tokens, _SEEN_PRIOR, _UNSEEN_PRIOR).astype(np.float32)


def get_language_indices(vocabulary: Vocabulary, tag_ids: np.ndarray) -> np.ndarray:
    """The index in `vocabulary.languages` of each of `tag_ids`."""
    return np.argmax(tag_ids[:, None] == list(vocabulary.tag_ids.values()), axis=1)
