"""Translates a stream of lines in bounded memory, without waiting for a full batch."""

import functools
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from tqdm import tqdm

from keras_injection.errors import UserError
from keras_injection.inference.config import TranslateConfig
from keras_injection.inference.loading import load_model
from keras_injection.inference.requests import detect_missing_sources
from keras_injection.inference.results import warn_of_untranslated
from keras_injection.inference.text_translator import TextTranslator
from keras_injection.text.languages import resolve_language
from keras_injection.text.source_detection import SourceDetector

_READ_BUFFER_BYTES = 2**18
MAX_LINE_BYTES = 2**20


class _ParsedLine(NamedTuple):
    text: str
    source: str | None
    targets: Sequence[str]  # Empty for a blank line.
    translation: str  # Empty without --score.


def translate_stream(config: TranslateConfig, reader: Any, writer: Any) -> None:
    """Reads UTF-8 lines from a buffered binary `reader`, and writes one output line for each.

    An invalid line raises `UserError`, after the output of all earlier lines is written.
    """
    model = load_model(config.model, config.device, config.is_exact)
    source = config.source and resolve_language(config.source, model.languages, "source language")
    targets = [
        resolve_language(target, model.languages, "target language")
        for target in config.target or ([] if config.per_row else [""])
    ]
    line_translator = _LineTranslator(config, model)
    line_number = 0
    update_seconds = 0.5 if sys.stderr.isatty() else 30
    with tqdm(
        unit=" lines", delay=5, mininterval=update_seconds, disable=reader.isatty()
    ) as progress_bar:
        for raw_lines in _read_line_batches(reader):
            parsed_lines = []
            try:
                for raw_line in raw_lines:
                    line_number += 1
                    line = raw_line.decode("utf-8-sig" if line_number == 1 else "utf-8")
                    parsed_lines.append(_parse_line(line, source, targets, config, model))
            except UnicodeDecodeError as error:
                raise UserError(
                    f"Line {line_number:,} is not UTF-8. Save the input as UTF-8."
                ) from error
            except UserError as error:
                raise UserError(f"Line {line_number:,}: {error}") from error
            finally:
                outputs = line_translator.generate_output_lines(parsed_lines)
                writer.write("".join(f"{output}\n" for output in outputs).encode())
                writer.flush()
            progress_bar.update(len(raw_lines))
    warn_of_untranslated(line_translator.untranslated_count)


def _read_line_batches(reader: Any) -> Iterator[list[bytes]]:
    """Yields the complete lines of each read. `read1` does not block to fill its buffer."""
    partial_line, line_count = b"", 0
    while chunk := reader.read1(_READ_BUFFER_BYTES):
        *lines, partial_line = (partial_line + chunk).split(b"\n")
        if len(lines[0] if lines else partial_line) > MAX_LINE_BYTES:
            raise UserError(
                f"A line may have {MAX_LINE_BYTES:,} bytes, and line {line_count + 1:,} has more. "
                "Check that the input is text whose lines end in line feeds."
            )
        line_count += len(lines)
        yield lines
    if partial_line:
        yield [partial_line]


def _parse_line(
    line: str,
    source: str | None,
    targets: Sequence[str],
    config: TranslateConfig,
    model: TextTranslator,
) -> _ParsedLine:
    if not line.strip():
        return _ParsedLine("", None, (), "")
    if config.per_row:
        if line.count("\t") < 2:
            raise UserError("--per_row needs SOURCE<tab>TARGET<tab>text.")
        source, target, line = line.split("\t", 2)
        source = source.strip() and resolve_language(source, model.languages, "source language")
        targets = [resolve_language(target, model.languages, "target language")]
    if not config.score:
        return _ParsedLine(line, source, targets, "")
    if (tab_count := line.count("\t")) != 1:
        raise UserError(f"--score needs text<tab>translation, with one tab; found {tab_count}.")
    text, translation = line.split("\t")
    return _ParsedLine(text, source, targets, translation)


@dataclass
class _LineTranslator:
    """Holds what spans the whole stream: the evidence for its language, and the fallback count."""

    config: TranslateConfig
    model: TextTranslator
    untranslated_count: int = 0

    def generate_output_lines(self, lines: Sequence[_ParsedLine]) -> Iterator[str]:
        """Yields one output line per input line, with a tab-separated column per target."""
        config, model = self.config, self.model
        repeated_lines = [line for line in lines for _ in line.targets]
        texts = [line.text for line in repeated_lines]
        sources = [line.source for line in repeated_lines]
        targets = [target for line in lines for target in line.targets]
        if not all(sources) and (config.pivot or model.strategy.needs_source):
            sources = detect_missing_sources(self._detector, texts, sources, targets)
        if config.score:
            scores = model.score(  # type: ignore[attr-defined]  # `is_exact` loads a `Translator`.
                texts, [line.translation for line in repeated_lines], sources, targets
            )
            columns = (f"{score:.4f}" for score in scores)
        else:
            translations = model.translate_with_counts(
                texts, sources, targets, pivot=config.pivot, **asdict(config.search)
            )
            self.untranslated_count += sum(
                counts.untranslated_segments for _, counts in translations
            )
            columns = (
                json.dumps([hypothesis._asdict() for hypothesis in n_best], ensure_ascii=False)
                if config.search.n_best > 1
                else n_best[0].text
                for n_best, _ in translations
            )
        for line in lines:
            yield "\t".join(next(columns) for _ in line.targets)

    @functools.cached_property
    def _detector(self) -> SourceDetector:
        return SourceDetector(self.model.languages)
