"""A synthetic corpus of the paper's shape: 23 languages, and a vocabulary of 192,000 tokens."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
from sentencepiece import sentencepiece_model_pb2

from keras_injection import PrepareConfig, TagInjectedBackbone, Translator, prepare_corpus
from keras_injection.models.architecture import PAPER_VOCABULARY_SIZE, SIZES
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.text.vocabulary import Vocabulary

WORDS = ["".join(letters) for letters in itertools.product("abcdefghijklmnopqrstu", repeat=4)]
# Long sentences use two-letter words, to stay within `prepare`'s limit of 2,000 characters.
_SHORT_WORDS = ["".join(letters) for letters in itertools.product("vwxyz", repeat=2)]
_OTHER_LANGUAGES = (
    *("ca", "cs", "da", "de", "es", "et", "fi", "fr", "hr", "hu", "id"),
    *("it", "lt", "lv", "nl", "pl", "pt", "ro", "sk", "sl", "sv", "tr"),
)
# Each language draws from its own random subset of the vocabulary, by Zipf's law.
_WORDS_PER_LANGUAGE, _PAIRS_PER_LANGUAGE = 30_000, 2_200


def generate_paper_corpus(directory: Path, max_length: int) -> PreparedCorpus:
    """Prepares pairs of 5 to 39 tokens, except that every 50th has `max_length`."""
    text_directory, model_path = directory / "text", directory / "vocabulary.keras"
    _write_text(text_directory, max_length)
    # An explicit mapping turns off the check of each label against its text.
    language_map = {code: code for code in ("en", *_OTHER_LANGUAGES)}
    config = PrepareConfig((str(text_directory),), directory / "data", language_map=language_map)
    # `prepare` cannot learn 192,000 tokens from this text, so extend a small vocabulary and pass it
    # in through `--vocabulary_from`.
    small_corpus = prepare_corpus(
        replace(config, data_dir=directory / "small", vocabulary_size=400)
    )
    _save_vocabulary_model(small_corpus.vocabulary, model_path)
    corpus = prepare_corpus(replace(config, vocabulary_from=model_path))
    assert corpus.max_sentence_length == max_length
    assert corpus.vocabulary.size == PAPER_VOCABULARY_SIZE
    return corpus


def _write_text(directory: Path, max_length: int) -> None:
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, _WORDS_PER_LANGUAGE + 1)
    cumulative_probabilities = np.cumsum(frequencies / frequencies.sum())
    word_indices = {
        code: rng.permutation(190_000)[:_WORDS_PER_LANGUAGE] for code in ("en", *_OTHER_LANGUAGES)
    }

    def generate_sentence(language: str, length: int) -> str:
        if length >= 100:
            return " ".join(rng.choice(_SHORT_WORDS, length))
        ranks = np.searchsorted(cumulative_probabilities[:-1], rng.random(length))
        return " ".join(WORDS[index] for index in word_indices[language][ranks])

    pair_indices = np.arange(_PAIRS_PER_LANGUAGE)
    lengths_by_split = {
        "train": np.where(pair_indices % 50, rng.integers(5, 40, len(pair_indices)), max_length),
        "val": np.full(1, 1),
        "test": np.full(4, 3),
    }
    directory.mkdir()
    for (split, lengths), other in itertools.product(lengths_by_split.items(), _OTHER_LANGUAGES):
        for language in ("en", other):
            lines = (generate_sentence(language, length) for length in lengths)
            (directory / f"{split}.en-{other}.{language}").write_text("\n".join(lines) + "\n")


def _save_vocabulary_model(vocabulary: Vocabulary, model_path: Path) -> None:
    """Saves an untrained model whose vocabulary is `vocabulary` plus a token for each word."""
    proto = sentencepiece_model_pb2.ModelProto.FromString(vocabulary.proto)
    existing_pieces = set(vocabulary.pieces)
    new_words = [word for word in _SHORT_WORDS + WORDS if f"▁{word}" not in existing_pieces]
    for word in new_words[: PAPER_VOCABULARY_SIZE - vocabulary.size]:
        proto.pieces.add(piece=f"▁{word}", score=-0.1)
    tag_ids = tuple(vocabulary.tag_ids.values())
    backbone = TagInjectedBackbone(SIZES["tiny"], PAPER_VOCABULARY_SIZE, tag_ids)
    model = Translator(backbone, vocabulary.languages, "T-T/0-0", "en", proto.SerializeToString())
    model.save(model_path)
