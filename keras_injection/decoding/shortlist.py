"""The vocabulary shortlist: logits only for the target language's tokens and the source's tokens.

Most of a multilingual vocabulary belongs to other languages, and the output projection is the
largest matmul of a decoding step.
"""

import numpy as np

from keras_injection.batching.sequences import TokenSequences
from keras_injection.text.vocabulary import Vocabulary

# A shortlist with a larger fraction of the vocabulary saves too little time.
_MAX_VOCABULARY_FRACTION = 0.75


class VocabularyShortlists:
    """The shortlist of each target language.

    Attributes:
        seen_tokens: `(language_count, vocabulary_size)`: whether each token occurred in the
            training targets of each language. Always true for `vocabulary.reserved_ids`.
    """

    def __init__(self, seen_tokens: np.ndarray, vocabulary: Vocabulary) -> None:
        self._reserved_ids = np.array(vocabulary.reserved_ids)
        self._row_by_tag_id = {tag: row for row, tag in enumerate(vocabulary.tag_ids.values())}
        self.seen_tokens = np.array(seen_tokens, bool)
        if len(self.seen_tokens) != len(self._row_by_tag_id):
            raise ValueError(
                f"seen_tokens has {len(self.seen_tokens)} rows for {len(self._row_by_tag_id)} "
                "languages"
            )
        self.seen_tokens[:, self._reserved_ids] = True

    def add_tokens(self, targets: TokenSequences) -> None:
        """Adds the tokens of each sequence to the shortlist of its language."""
        rows = np.array([self._row_by_tag_id[tag_id] for tag_id in targets.tag_ids], int)
        self.seen_tokens[np.repeat(rows, targets.lengths), targets.token_ids] = True

    def add_all_tokens(self) -> None:
        self.seen_tokens[:] = True

    def get_mask(self, tag_id: int) -> np.ndarray:
        """Whether each token is in the shortlist of a language."""
        return self.seen_tokens[self._row_by_tag_id[tag_id]]

    def get_token_ids(self, tag_id: int) -> np.ndarray | None:
        """The shortlist for the Keras engine, or None if shortlists would exclude too few tokens.

        It begins with `vocabulary.reserved_ids`, so those have the same columns in every
        shortlist; the other ids follow in ascending order. Unseen tokens pad all shortlists to one
        size, which avoids a compilation per language.
        """
        size = np.count_nonzero(self.seen_tokens, axis=1).max()
        if size > _MAX_VOCABULARY_FRACTION * self.seen_tokens.shape[1]:
            return None
        seen_first = np.argsort(~self.get_mask(tag_id), kind="stable")
        text_ids = np.setdiff1d(seen_first[:size], self._reserved_ids)
        return np.concatenate([self._reserved_ids, text_ids]).astype("int32")
