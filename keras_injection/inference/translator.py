"""The saved model: weights, vocabulary, languages and tag strategy in one `.keras` file."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np

from keras_injection.batching.collation import Batch, collate_padded_batch
from keras_injection.decoding.engine import InferenceEngine
from keras_injection.errors import UserError
from keras_injection.inference.attention import SentenceAttention, compute_sentence_attention
from keras_injection.inference.fine_tuning import extract_label_sequences
from keras_injection.inference.requests import Languages
from keras_injection.inference.text_engine import get_length_mask, score_within_length_limit
from keras_injection.inference.text_translator import TextTranslator
from keras_injection.layers.types import Shape, Tensor
from keras_injection.models.backbone import BackboneInputs, TagInjectedBackbone
from keras_injection.runtime.backend import count_replicas
from keras_injection.storage.migrations import migrate_model_config
from keras_injection.storage.model_archive import (
    FORMAT_VERSION,
    SEEN_TOKENS_ASSET,
    VOCABULARY_ASSET,
    CorruptModelError,
    check_model_format_version,
    read_model_metadata,
    unpack_seen_tokens,
)
from keras_injection.strategy import TagStrategy
from keras_injection.text.vocabulary import MAX_SENTENCE_TOKENS, PAD_ID, Vocabulary


@keras.saving.register_keras_serializable(package="keras_injection")
class Translator(keras.Model, TextTranslator):
    """Translates text between any two of its languages.

    `TextTranslator` has the `translate` methods, and describes their arguments.

    Args:
        backbone: Its `tag_ids` are the tags of `languages`, in order.
        languages: The language codes.
        strategy: The positions of the language tags.
        hub_language: The pivot language, which `pivot=True` translates through.
        vocabulary_proto: A serialized SentencePiece model, with a tag for each language.
        max_source_length: A sentence with more tokens than this is translated in segments.
        supervised: The `(source, target)` directions that the model was trained on.
        seen_pieces: `(languages, vocabulary_size)`: whether each token occurred in the training
            targets of each language. The vocabulary shortlist of a search is those tokens and the
            source's tokens. By default, all are true.
        uses_placeholders: Whether the model was trained to copy placeholder tokens. If not,
            protected spans that it loses are inserted by repair.

    Attributes:
        vocabulary: The special tokens and the tag of each language.
        tokenizer: Converts between text and token ids.
        engine: Search and scoring on token ids.
    """

    def __init__(
        self,
        backbone: TagInjectedBackbone,
        languages: Sequence[str],
        strategy: TagStrategy | str,
        hub_language: str,
        vocabulary_proto: bytes | None = None,
        max_source_length: int = MAX_SENTENCE_TOKENS,
        supervised: Iterable[Sequence[str]] = (),
        seen_pieces: np.ndarray | None = None,
        uses_placeholders: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.backbone = backbone
        self._set_metadata(
            languages, strategy, hub_language, max_source_length, supervised, uses_placeholders
        )
        self.built = True
        if vocabulary_proto is not None:  # Otherwise `load_assets` sets it.
            if seen_pieces is None:
                seen_pieces = np.ones((len(self.languages), backbone.vocabulary_size), bool)
            self._set_vocabulary(vocabulary_proto, seen_pieces)

    def score(
        self,
        texts: Iterable[str],
        translations: Iterable[str],
        source: Languages = None,
        target: Languages = None,
        per_piece: bool = False,
    ) -> list[float]:
        """The natural log-probability of each translation, including `</s>`, given its text.

        `per_piece` divides by the token count, which suits a threshold for filtering a corpus. The
        model cannot produce a pair with more than 508 tokens on a side, so that scores `-inf`.
        """
        pairs = self.tokenize_pairs(texts, translations, source, target)
        scores = score_within_length_limit(self.engine.score_pairs, pairs)
        return (scores / (pairs.targets.lengths + 1) if per_piece else scores).tolist()

    def compute_attention(
        self,
        texts: Iterable[str],
        translations: Iterable[str],
        source: Languages = None,
        target: Languages = None,
    ) -> list[SentenceAttention]:
        """The attention weights with which the model reads each text and writes its translation."""
        inputs, _, _ = self.preprocess(texts, translations, source, target)
        return list(compute_sentence_attention(self.backbone, self.vocabulary, inputs))

    def get_tag_embeddings(self) -> dict[str, np.ndarray]:
        """Each language's row of the embedding matrix, `(hidden_dim,)`: the vector to inject."""
        rows = keras.ops.take(self.backbone.embeddings, list(self.backbone.tag_ids), axis=0)
        return dict(zip(self.languages, keras.ops.convert_to_numpy(rows), strict=True))

    def build_keras_tokenizer(self) -> keras.Layer:
        """The tokenizer as a KerasHub `SentencePieceTokenizer`, for Keras and tf.data pipelines.

        The layer adds no tags and no `</s>`. It does not normalize, so its ids equal the model's
        for text in NFC with single spaces. It requires tensorflow-text.
        """
        return self.tokenizer.build_keras_layer()

    def preprocess(
        self,
        texts: Iterable[str],
        translations: Iterable[str],
        source: Languages = None,
        target: Languages = None,
    ) -> tuple[Batch, np.ndarray, np.ndarray]:
        """`(x, y, sample_weight)` for stock `fit` with a sparse cross-entropy on logits."""
        pairs = self.tokenize_pairs(texts, translations, source, target)
        if not (length_mask := get_length_mask(pairs)).all():
            raise UserError(
                f"A sentence may have {MAX_SENTENCE_TOKENS} tokens, and pair "
                f"{length_mask.argmin() + 1} has more. Split or remove that pair."
            )
        shape = len(pairs), int(np.max(pairs.get_tagged_lengths(self.strategy), initial=1))
        inputs = collate_padded_batch(pairs, self.strategy, self.vocabulary.special_tokens, shape)
        labels = inputs.pop("labels")
        return inputs, labels, (labels != PAD_ID).astype("float32")

    def call(self, inputs: BackboneInputs, training: bool = False) -> Tensor:
        return self.backbone.logits(self.backbone(inputs, training=training))

    def fit(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Stock `fit`, which also adds the tokens of `y` to `seen_pieces` so search can emit them.

        If `x` cannot be inspected, as with a dataset, every token is added.
        """
        if count_replicas(self) > 1:
            raise UserError(
                "Under several TensorFlow replicas, stock `fit` weights tokens incorrectly, clips "
                "gradients per replica and repeats dropout masks. Use keras_injection.train_model, "
                "or `keras-injection train --init_from=model.keras`."
            )
        self._extend_shortlists(x, y)  # First, because a callback may translate or save.
        return super().fit(x, y, *args, **kwargs)

    def train_on_batch(self, x: Any, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Stock `train_on_batch`, which updates `seen_pieces` as `fit` does."""
        self._extend_shortlists(x, y)
        return super().train_on_batch(x, y, *args, **kwargs)

    def compute_output_shape(self, inputs_shape: dict[str, Shape]) -> Shape:
        return (*inputs_shape["decoder_token_ids"], self.backbone.vocabulary_size)

    @property
    def vocabulary_proto(self) -> bytes:
        return self.vocabulary.proto

    @property
    def seen_pieces(self) -> np.ndarray:
        return self.engine.shortlists.seen_tokens

    def _extend_shortlists(self, inputs: Any, labels: Any) -> None:
        targets = extract_label_sequences(inputs, labels, self.strategy, self.vocabulary)
        if targets is None:
            self.engine.shortlists.add_all_tokens()
        else:
            self.engine.shortlists.add_tokens(targets)

    def _set_vocabulary(self, proto: bytes, seen_tokens: np.ndarray) -> None:
        vocabulary = Vocabulary(proto, self.languages)
        if (tag_ids := list(vocabulary.tag_ids.values())) != list(self.backbone.tag_ids):
            raise UserError(
                f"backbone.tag_ids must be the tags of {', '.join(self.languages)} in the "
                f"vocabulary, {tag_ids}, but is {list(self.backbone.tag_ids)}."
            )
        self.engine = InferenceEngine(self.backbone, self.strategy, vocabulary, seen_tokens)
        self._build_pipeline(self.engine)

    def save_assets(self, dir_path: str) -> None:
        Path(dir_path, VOCABULARY_ASSET).write_bytes(self.vocabulary_proto)
        np.save(Path(dir_path, SEEN_TOKENS_ASSET), np.packbits(self.seen_pieces, axis=1))

    def load_assets(self, dir_path: str) -> None:
        content = Path(dir_path, SEEN_TOKENS_ASSET).read_bytes()
        seen_tokens = unpack_seen_tokens(content, self.backbone.vocabulary_size)
        self._set_vocabulary(Path(dir_path, VOCABULARY_ASSET).read_bytes(), seen_tokens)

    def get_config(self) -> dict[str, Any]:
        # The dtype policy was chosen for the training hardware, so it is not saved.
        backbone_config = self.backbone.get_config()
        del backbone_config["dtype"]
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "backbone": backbone_config,
            "languages": list(self.languages),
            "strategy": str(self.strategy),
            "hub_language": self.hub_language,
            "max_source_length": self.max_source_length,
            "supervised": sorted(map(list, self.supervised)),
            "uses_placeholders": self.uses_placeholders,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        check_model_format_version(config["format_version"])
        config = migrate_model_config(config)
        backbone_config = config["backbone"]
        backbone = TagInjectedBackbone(
            architecture=backbone_config["architecture"],
            vocabulary_size=backbone_config["vocabulary_size"],
            tag_ids=backbone_config["tag_ids"],
            dropout=backbone_config["dropout"],
            feed_forward_class=backbone_config["feed_forward_class"],
            name=backbone_config["name"],
        )
        return cls(
            backbone,
            languages=config["languages"],
            strategy=config["strategy"],
            hub_language=config["hub_language"],
            max_source_length=config["max_source_length"],
            supervised=config["supervised"],
            uses_placeholders=config["uses_placeholders"],
            name=config["name"],
        )


def load_translator(path: Path | str) -> Translator:
    """`keras.saving.load_model`, with a `UserError` for a corrupt file or another kind of model."""
    path = Path(path)
    read_model_metadata(path)
    if path.suffix != ".keras":
        raise UserError(f"Keras opens only file names that end in .keras. Rename {path}.")
    try:
        return keras.saving.load_model(path.absolute(), compile=False)
    except (zipfile.BadZipFile, OSError, ValueError, TypeError, KeyError) as error:
        if isinstance(cause := error.__context__, UserError):  # Keras wraps our exceptions.
            raise cause from None
        raise CorruptModelError(path, error) from error
