from types import SimpleNamespace

import numpy as np
import pytest
from keras import ops

from keras_injection.batching.sequences import TokenSequences
from keras_injection.decoding.shortlist import VocabularyShortlists
from keras_injection.decoding.shortlist_projection import ShortlistProjection


@pytest.fixture
def shortlists():
    """The second language's tag is the highest id, as for a language that was added later."""
    vocabulary = SimpleNamespace(tag_ids={"de": 5, "fr": 19}, reserved_ids=(0, 1, 2, 3, 4, 5, 19))
    shortlists = VocabularyShortlists(np.zeros((2, 20)), vocabulary)
    shortlists.add_tokens(TokenSequences.from_lists([[12, 10], [15]], [5, 19]))
    return shortlists


def test_shortlist_has_reserved_ids_then_seen_tokens(shortlists):
    assert shortlists.get_token_ids(5).tolist() == [0, 1, 2, 3, 4, 5, 19, 10, 12]


def test_smaller_shortlist_is_padded_with_unseen_tokens(shortlists):
    assert shortlists.get_token_ids(19).tolist() == [0, 1, 2, 3, 4, 5, 19, 6, 15]


def test_no_shortlist_when_most_tokens_are_seen(shortlists):
    shortlists.add_tokens(TokenSequences.from_lists([range(6, 15)], [5]))
    assert shortlists.get_token_ids(19) is None


def test_projection_gives_one_logit_per_listed_or_source_token():
    embeddings = ops.arange(10, dtype="float32")[:, None]  # So a token's logit equals its id.
    projection = ShortlistProjection(embeddings, ops.array([0, 3, 5], "int32"), source_length=3)
    source = projection.embed_source_tokens(ops.array([[8, 5, 8]], "int32"))
    logits = projection.compute_logits(ops.ones((1, 1, 1)), source).numpy()[0, 0]
    columns = np.flatnonzero(logits > -1e8).astype("int32")
    assert projection.get_token_ids(source, columns[None]).numpy().tolist() == [[0, 3, 5, 8]]
    # Column 0 represents the 7 excluded tokens, whose ids sum to 37.
    np.testing.assert_allclose(logits[columns], [37 / 7 + np.log(7), 3, 5, 8], rtol=1e-6)
