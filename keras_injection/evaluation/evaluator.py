"""`evaluate_run`: translates the held-out text of each direction, scores it, writes the results."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from keras_injection.decoding.config import SearchConfig
from keras_injection.errors import UserError
from keras_injection.evaluation import output_directory as output
from keras_injection.evaluation.comparison import compare_directions
from keras_injection.evaluation.config import EvaluationConfig
from keras_injection.evaluation.inputs import read_evaluation_inputs
from keras_injection.evaluation.report import render_report
from keras_injection.evaluation.scores import compute_group_means, score_directions
from keras_injection.inference.loading import load_model
from keras_injection.inference.results import ProtectionCounts
from keras_injection.inference.text_translator import TextTranslator
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.storage.files import format_json
from keras_injection.storage.model_archive import read_model_metadata
from keras_injection.storage.run_directory import RunDirectory
from keras_injection.text.identification import LanguageIdentifier
from keras_injection.text.languages import Direction


def evaluate_run(config: EvaluationConfig) -> dict[str, Any]:
    """Writes the hypotheses, `report.html` and `scores.json`. Returns the content of the last."""
    run_directory = RunDirectory(Path(config.run_dir))
    model = load_model(run_directory.model_path, config.device, config.search.exact)
    # Output paths are validated as soon as they are known, and always before the slow translation.
    output.validate_output_paths(config.output_directory, [output.REPORT_FILE, output.SCORES_FILE])
    settings = _read_settings(run_directory)
    if config.compare:
        read_model_metadata(RunDirectory(Path(config.compare)).model_path)  # Fails early.
    inputs = read_evaluation_inputs(config, model.languages, model.hub_language)
    texts, overlap = inputs.texts, inputs.overlap
    pivot_texts = {
        direction: text
        for direction, text in texts.items()
        if config.pivot and model.hub_language not in direction
    }
    direction_paths = [
        output.get_direction_path(subdirectory, direction)
        for subdirectory, directions in [
            (output.HYPOTHESES_DIRECTORY, texts.keys()),
            (output.SOURCES_DIRECTORY, texts.keys()),
            (output.REFERENCES_DIRECTORY, texts.keys()),
            (output.PIVOT_DIRECTORY, pivot_texts.keys()),
            (output.OVERLAP_DIRECTORY, overlap.indices.keys()),
        ]
        for direction in directions
    ]
    output.validate_output_paths(config.output_directory, direction_paths)

    search = _choose_search(config, settings)
    baseline_hypotheses = _translate_with_baseline(config, texts)
    hypotheses, counts = _translate_directions(model, texts, search, pivot=False)
    pivot_hypotheses, _ = _translate_directions(model, pivot_texts, search, pivot=True)

    identifier = LanguageIdentifier(model.languages)
    rows, sentence_chrf = score_directions(
        texts, hypotheses, pivot_hypotheses, model.supervised, identifier
    )
    scores = {
        **compute_group_means(rows),
        "corpus": inputs.corpus_name,
        "is_demo": inputs.is_demo,
        "strategy": str(model.strategy),
        "zero_shot_aids": settings.get("zero_shot_aids"),
        "search": asdict(search),
        "protection": None if search.bare else counts._asdict(),
        "max_sentences": config.max_sentences,
        "skipped_directions": list(map(str, inputs.skipped_directions)),
        "training_overlap": overlap.to_json(),
        "directions": rows,
        "comparison": {
            "run": str(config.compare),
            "directions": compare_directions(texts, hypotheses, baseline_hypotheses),
        }
        if config.compare
        else None,
    }
    overlap_line_numbers = {
        direction: [index + 1 for index in indices]
        for direction, indices in overlap.indices.items()
    }
    report = render_report(
        scores, model.languages, texts, hypotheses, sentence_chrf, run_directory.read_log()
    )
    contents = {
        **_format_direction_files(output.HYPOTHESES_DIRECTORY, hypotheses),
        **_format_direction_files(
            output.SOURCES_DIRECTORY, {key: text.sources for key, text in texts.items()}
        ),
        **_format_direction_files(
            output.REFERENCES_DIRECTORY, {key: text.references for key, text in texts.items()}
        ),
        **_format_direction_files(output.PIVOT_DIRECTORY, pivot_hypotheses),
        **_format_direction_files(output.OVERLAP_DIRECTORY, overlap_line_numbers),
        output.REPORT_FILE: report,
        output.SCORES_FILE: format_json(scores),
    }
    output.write_output_files(config.output_directory, contents)
    return scores


def _read_settings(run_directory: RunDirectory) -> dict[str, Any]:
    return run_directory.read_config().settings if run_directory.config_path.exists() else {}


def _choose_search(config: EvaluationConfig, settings: Mapping[str, Any]) -> SearchConfig:
    return replace(config.search, bare=True) if settings.get("bare") else config.search


def _translate_with_baseline(
    config: EvaluationConfig, texts: Mapping[Direction, ParallelText]
) -> dict[Direction, list[str]]:
    """The translations of the run `config.compare`, if any, in the directions that it supports."""
    if not config.compare:
        return {}
    run_directory = RunDirectory(Path(config.compare))
    model = load_model(run_directory.model_path, config.device, config.search.exact)
    texts = {key: text for key, text in texts.items() if set(key) <= set(model.languages)}
    if not texts:
        raise UserError(
            f"--compare={config.compare} translates none of the scored directions: its languages "
            f"are {', '.join(model.languages)}."
        )
    search = _choose_search(config, _read_settings(run_directory))
    return _translate_directions(model, texts, search, pivot=False)[0]


def _translate_directions(
    model: TextTranslator,
    texts: Mapping[Direction, ParallelText],
    search: SearchConfig,
    pivot: bool,
) -> tuple[dict[Direction, list[str]], ProtectionCounts]:
    """Returns the best hypothesis for each source sentence, and the sum of their counts.

    Direct translation makes a call per target language, which fills the batches. Pivot translation
    makes a single call, so that each source sentence is translated into the pivot language once.
    """
    direction_groups: dict[str | None, list[Direction]] = {}
    for direction in texts:
        direction_groups.setdefault(None if pivot else direction.target, []).append(direction)
    hypotheses, counts = {}, []
    label = "Translating via the pivot language" if pivot else "Translating"
    for directions in tqdm(direction_groups.values(), label, disable=None, leave=False):
        requests = [
            (line, *direction) for direction in directions for line in texts[direction].sources
        ]
        lines, sources, targets = zip(*requests, strict=True)
        translations = model.translate_with_counts(
            lines, sources, targets, pivot=pivot, **asdict(search)
        )
        counts += [translation.counts for translation in translations]
        best_texts = (translation.hypotheses[0].text for translation in translations)
        for direction in directions:
            hypotheses[direction] = list(islice(best_texts, len(texts[direction].sources)))
    return hypotheses, ProtectionCounts.add_all(counts)


def _format_direction_files(
    subdirectory: str, lines_by_direction: Mapping[Direction, Sequence[object]]
) -> dict[str, str]:
    return {
        output.get_direction_path(subdirectory, direction): "".join(f"{line}\n" for line in lines)
        for direction, lines in lines_by_direction.items()
    }
