"""The engines of the translation benchmark: text in, text out.

Each engine runs in a separate process, so that its peak memory includes only its imports.
"""

import itertools
import json
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from measurement import measure_seconds, read_memory_gb

Direction = tuple[str, str]
Texts = Mapping[Direction, Sequence[str]]

_LATENCY_SAMPLE_COUNT, _TUNING_SAMPLE_COUNT = 40, 512
_CTRANSLATE2_BATCH_SIZES, _HUGGING_FACE_BATCH_SIZE = (8, 16, 32, 64, 128), 32
_process_engines: list[Any] = []  # Holds this process's engine between calls from the parent.


class OurEngine:
    """`loader_name` is `CpuTranslator` or `load_translator`."""

    def __init__(self, loader_name: str, model_path: Path, **options: bool) -> None:
        import keras_injection

        self.model, self.options = getattr(keras_injection, loader_name)(model_path), options

    def prepare(self, texts: Texts, beam_size: int, is_single: bool) -> str:
        """Every length bucket of the Keras engine compiles once, so this covers all of `texts`."""
        self.beam_size = beam_size
        for direction, lines in texts.items():
            self.translate(lines, direction)
        return ""

    def translate(self, lines: Sequence[str], direction: Direction) -> list[str]:
        return self.model.translate(lines, *direction, beam_size=self.beam_size, **self.options)


class CTranslate2Engine:
    """Stock CTranslate2 with an export for each direction. Loading them is not timed."""

    def __init__(self, directories: Mapping[Direction, Path]) -> None:
        import sentencepiece

        self.directories = directories
        self.affixes = {
            direction: json.loads((directory / "direction.json").read_text())
            for direction, directory in directories.items()
        }
        vocabulary_path = next(iter(directories.values())) / "vocabulary.spm"
        self.tokenizer = sentencepiece.SentencePieceProcessor(str(vocabulary_path))

    def prepare(self, texts: Texts, beam_size: int, is_single: bool) -> str:
        """Selects the fastest batch size, and then the fastest use of the cores."""
        self.beam_size, core_count = beam_size, os.process_cpu_count()
        direction, lines = next(iter(texts.items()))
        samples = [[line] for line in lines] if is_single else [lines[:_TUNING_SAMPLE_COUNT]]

        def measure_settings(settings: tuple[int, int, int]) -> float:
            self._load_models([direction], *settings)
            self.translate(samples[0][:32], direction)
            return sum(measure_seconds(self.translate, sample, direction) for sample in samples)

        batch_sizes = [1] if is_single else _CTRANSLATE2_BATCH_SIZES
        candidates = [(batch_size, core_count, 1) for batch_size in batch_sizes]
        seconds = {settings: measure_settings(settings) for settings in candidates}
        one_worker = min(seconds, key=seconds.get)[0], 1, core_count
        seconds[one_worker] = measure_settings(one_worker)
        self._load_models(texts, *(best := min(seconds, key=seconds.get)))
        for direction, lines in texts.items():
            self.translate(lines[:32], direction)
        return "batch {}, inter_threads {}, intra_threads {}".format(*best)

    def translate(self, lines: Sequence[str], direction: Direction) -> list[str]:
        affixes = self.affixes[direction]
        prefix = affixes["target_prefix"]
        sources = [
            affixes["source_prefix"] + pieces + affixes["source_suffix"]
            for pieces in _apply_tokenizer(partial(self.tokenizer.encode, out_type=str), lines)
        ]
        results = self.translators[direction].translate_batch(
            sources,
            [prefix] * len(sources),
            max_batch_size=self.batch_size,
            beam_size=self.beam_size,
        )
        outputs = [result.hypotheses[0][len(prefix) :] for result in results]
        return _apply_tokenizer(self.tokenizer.decode, outputs)

    def _load_models(
        self, directions: Any, batch_size: int, inter_threads: int, intra_threads: int
    ) -> None:
        import ctranslate2

        threads = {"inter_threads": inter_threads, "intra_threads": intra_threads}
        self.batch_size, self.translators = batch_size, {}
        for direction in directions:
            path = str(self.directories[direction])
            self.translators[direction] = ctranslate2.Translator(path, **threads)


class HuggingFaceEngine:
    """Calls `generate` on length-sorted batches."""

    def __init__(self, directories: Mapping[Direction, Path]) -> None:
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        self.models = {
            key: (AutoTokenizer.from_pretrained(path), AutoModelForSeq2SeqLM.from_pretrained(path))
            for key, path in directories.items()
        }

    def prepare(self, texts: Texts, beam_size: int, is_single: bool) -> str:
        self.beam_size = beam_size
        for direction, lines in texts.items():
            self.translate(lines[:_HUGGING_FACE_BATCH_SIZE], direction)
        return ""

    def translate(self, lines: Sequence[str], direction: Direction) -> list[str]:
        tokenizer, model = self.models[direction]
        sorted_lines, translations = sorted(lines, key=len), []
        for batch in itertools.batched(sorted_lines, _HUGGING_FACE_BATCH_SIZE, strict=False):
            inputs = tokenizer(list(batch), return_tensors="pt", padding=True)
            token_ids = model.generate(
                **inputs,
                num_beams=self.beam_size,
                early_stopping=self.beam_size > 1,
                max_length=2 * inputs.input_ids.shape[1] + 8,
            )
            translations += tokenizer.batch_decode(token_ids, skip_special_tokens=True)
        translation_by_line = dict(zip(sorted_lines, translations, strict=True))
        return [translation_by_line[line] for line in lines]


def _apply_tokenizer(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """SentencePiece starts threads for a list, which would add to one sentence's latency."""
    return [function(items[0])] if len(items) == 1 else function(list(items))


def load_engine(loader: Callable[[], Any]) -> None:
    _process_engines.append(loader())


def prepare_engine(texts: Texts, beam_size: int) -> str:
    """Tunes and warms up this process's engine. Returns its settings and one sentence's latency."""
    (engine,), (direction, lines) = _process_engines, next(iter(texts.items()))
    lines = lines[:_LATENCY_SAMPLE_COUNT]
    engine.prepare({direction: lines}, beam_size, is_single=True)
    latency = statistics.median(
        measure_seconds(engine.translate, [line], direction) for line in lines
    )
    settings = engine.prepare(texts, beam_size, is_single=False)
    return f"one sentence {latency * 1000:.1f} ms; {settings}".removesuffix("; ")


def measure_engine(texts: Texts) -> tuple[list[list[str]], float, float]:
    """Returns the translations, the sentences a second, and this process's peak memory in GB."""
    (engine,), start_time = _process_engines, time.perf_counter()
    translations = [engine.translate(lines, direction) for direction, lines in texts.items()]
    seconds = time.perf_counter() - start_time
    return translations, sum(map(len, translations)) / seconds, read_memory_gb()[1]
