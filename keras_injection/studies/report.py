"""`report_study`: writes a study's report, tables and figures from its stored results alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from keras_injection.reports.rendering import DEMO_WARNING, render_page
from keras_injection.storage.files import write_atomically, write_text
from keras_injection.studies import figures, paper, tables
from keras_injection.studies.config import STUDIES
from keras_injection.studies.designs import get_stack_depths
from keras_injection.studies.directory import StudyDirectory
from keras_injection.studies.figures import CaptionedFigure
from keras_injection.studies.manifest import StudyManifest
from keras_injection.studies.results import StudyResults
from keras_injection.studies.table_format import Table

_MIN_USABLE_BLEU = 5
_STUDY_TITLES = {
    "strategies": "Tagging strategies",
    "dimensions": "Model dimensions",
    "layers": "Injected layers",
    "leave_out": "Leaving a language out",
}


class ReportSection(NamedTuple):
    """The part of the report on a single study."""

    study: str
    title: str
    conclusions: list[str]
    results: StudyResults
    artifacts: list[Table | CaptionedFigure]
    paper_conclusion: str


def report_study(study_dir: Path | str) -> str:
    """Writes `report.html`, `tables/` and `figures/`. Returns the report's conclusions."""
    directory = StudyDirectory(Path(study_dir))
    directory.read_manifest()  # Fails before the lock creates a mistyped `study_dir`.
    with directory.lock_study():
        manifest = directory.read_manifest()
        studies = [study for study in STUDIES if study in manifest.studies]
        sections = [_build_section(study, directory, manifest) for study in studies]
        for section in sections:
            _write_artifacts(directory, section)
        unfinished_runs = {
            name: manifest.failures.get(name)
            for name in manifest.requested_runs
            if not directory.is_run_finished(name)
        }
        page = render_page(
            Path(__file__).with_name("report.html"),
            manifest=manifest,
            sections=sections,
            unfinished_runs=unfinished_runs,
        )
        write_text(directory.report_path, page)
    lines = []
    for section in sections:
        lines += [section.title, *(f"  {conclusion}" for conclusion in section.conclusions)]
    if unfinished_runs:
        run_count = len(manifest.requested_runs)
        lines.append(f"{len(unfinished_runs)} of {run_count} runs have not finished.")
    if manifest.corpus.is_demo:
        lines.append(DEMO_WARNING)
    return "\n".join([*lines, f"Report: {directory.report_path}"])


def _build_section(study: str, directory: StudyDirectory, manifest: StudyManifest) -> ReportSection:
    results = StudyResults.from_directory(directory, manifest.build_design(study), manifest.seeds)
    return ReportSection(
        study=study,
        title=_STUDY_TITLES[study],
        conclusions=list(_generate_conclusions(results)),
        results=results,
        artifacts=list(_generate_artifacts(study, results, manifest)),
        paper_conclusion=paper.CONCLUSIONS[study],
    )


def _generate_conclusions(results: StudyResults) -> Iterator[str]:
    if not results.scores_by_label:
        yield "No run has finished."
        return
    for comparison, result in results.significance_results:
        interval = ""
        if result.p_value is not None:
            interval = f" ({result.low:+.2f} to {result.high:+.2f}, {result.seed_count} seeds)"
        yield (
            f"{comparison.injected_label} against {comparison.baseline_label}: {result.outcome}. "
            f"{result.mean_difference:+.2f} {comparison.group_name} BLEU{interval}."
        )
    if any(variant.excluded_language for variant in results.design.variants.values()):
        return  # The variants are scored on different directions, so their means have no ranking.
    supervised = not next(iter(results.scores_by_label.values())).list_directions(supervised=False)
    means = {
        label: scores.get_score_matrix("bleu", supervised).mean()
        for label, scores in results.scores_by_label.items()
    }
    best_label = max(means, key=means.__getitem__)
    yield (
        f"The highest {'supervised' if supervised else 'zero-shot'} mean is "
        f"{means[best_label]:.2f}, with {best_label}. That ranking has no significance test."
    )
    if not supervised and means[best_label] < _MIN_USABLE_BLEU:
        yield (
            f"No model reaches {_MIN_USABLE_BLEU} zero-shot BLEU, so these differences are between "
            "models that hardly translate. Increase --max_steps, or set --zero_shot_aids."
        )


def _generate_artifacts(
    study: str, results: StudyResults, manifest: StudyManifest
) -> Iterator[Table | CaptionedFigure]:
    """Yields the section's tables and figures, in the order of the report."""
    corpus = manifest.corpus
    if results.comparisons:
        yield figures.plot_score_differences(results)
        yield tables.build_significance_table(results)
    if results.scores_by_label:
        yield tables.build_score_table(results, "bleu", "BLEU")
        yield tables.build_score_table(results, "chrf", "chrF")
    if results.scores_by_label and study == "dimensions":
        yield tables.build_dimensions_table(results)
    if results.comparisons and study == "layers":
        yield figures.plot_injected_layers(results, get_stack_depths(manifest.shared_settings))
    if results.comparisons and study in ("strategies", "leave_out"):
        yield figures.plot_direction_scores(results, corpus.pivot_language)
        yield tables.build_language_table(results, corpus.pair_counts)
        yield figures.plot_corpus_sizes(results, corpus.pair_counts)


def _write_artifacts(directory: StudyDirectory, section: ReportSection) -> None:
    def get_path(subdirectory: str, name: str) -> Path:
        return directory.path / subdirectory / f"{section.study}_{name}"

    for artifact in section.artifacts:
        if isinstance(artifact, Table):
            write_text(get_path("tables", f"{artifact.name}.csv"), artifact.to_csv())
            write_text(get_path("tables", f"{artifact.name}.tex"), artifact.to_latex())
        else:
            with write_atomically(get_path("figures", f"{artifact.name}.pdf")) as temporary_path:
                artifact.figure.savefig(temporary_path, metadata={"CreationDate": None})
    if section.results.scores_by_label:
        table = tables.build_direction_table(section.results)
        write_text(get_path("tables", f"{table.name}.csv"), table.to_csv())
