"""A saved model on the CPU engine, opened without Keras."""

from pathlib import Path

from keras_injection.decoding.cpu.engine import CpuEngine
from keras_injection.decoding.shortlist import VocabularyShortlists
from keras_injection.decoding.weights import collect_weights
from keras_injection.errors import UserError
from keras_injection.inference.text_translator import TextTranslator
from keras_injection.storage.model_archive import (
    SEEN_TOKENS_ASSET,
    StoredBackbone,
    has_custom_layers,
    open_archive,
    read_model_metadata,
    unpack_seen_tokens,
)
from keras_injection.text.vocabulary import MAX_SENTENCE_TOKENS, Vocabulary


class CpuTranslator(TextTranslator):
    """Opens a `model.keras` for translation on a CPU, without importing Keras or TensorFlow.

    Its translations equal those of `Translator` on a CPU. It has no `exact` search, no `score` and
    no training. A missing, corrupt or foreign file, or a custom layer, raises `UserError`.
    """

    def __init__(self, path: Path | str) -> None:
        metadata = read_model_metadata(Path(path))
        if has_custom_layers(Path(path)):
            raise UserError(
                f"{path} has a custom feed-forward layer, which only Keras can run. Open it with "
                "load_translator."
            )
        with open_archive(Path(path)) as archive:
            config = metadata.config
            self._set_metadata(
                metadata.languages,
                config["strategy"],
                config["hub_language"],
                min(config["max_source_length"], MAX_SENTENCE_TOKENS),
                config["supervised"],
                config["uses_placeholders"],
            )
            vocabulary = Vocabulary(metadata.vocabulary_proto, metadata.languages)
            backbone = StoredBackbone(archive)
            weights = collect_weights(
                backbone.read_variables,
                list(vocabulary.tag_ids.values()),
                config["backbone"]["architecture"]["num_heads"],
                backbone.depths,
            )
            seen_tokens = unpack_seen_tokens(
                archive.read(f"assets/{SEEN_TOKENS_ASSET}"), vocabulary.size
            )
            shortlists = VocabularyShortlists(seen_tokens, vocabulary)
            self._build_pipeline(CpuEngine(weights, self.strategy, vocabulary, shortlists))
