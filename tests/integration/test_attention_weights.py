"""Attention weights and tag embeddings of the public model."""

import numpy as np


def test_attention_has_the_tokens_and_shapes_of_each_pair(model):
    short, _ = model.compute_attention(["Hund", "Katze " * 9], ["dog runs", "cat"], "de", "en")
    assert short.encoder_tokens == ["<de>", "<en>", "▁Hund", "</s>"]
    assert short.decoder_tokens[:2] == ["<s>", "<en>"]
    length = len(short.decoder_tokens)
    shapes = [array.shape for array in (short.encoder, short.decoder, short.cross)]
    assert shapes == [(2, 4, 4, 4), (2, 4, length, length), (2, 4, length, 4)]


def test_attention_is_normalized_causal_and_independent_of_padding(model):
    padded, _ = model.compute_attention(["Hund läuft", "Katze " * 9], ["dog", "cat"], "de", "en")
    (alone,) = model.compute_attention(["Hund läuft"], ["dog"], "de", "en")
    for actual, expected in zip(padded[2:], alone[2:], strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)
        np.testing.assert_allclose(actual.sum(axis=-1), 1, atol=1e-5)
    assert not np.triu(padded.decoder, k=1).any()


def test_tag_embeddings_are_rows_of_the_embedding_matrix(model):
    embeddings = model.get_tag_embeddings()
    assert list(embeddings) == ["de", "en", "fr"]
    np.testing.assert_array_equal(embeddings["fr"], model.backbone.embeddings.numpy()[7])
