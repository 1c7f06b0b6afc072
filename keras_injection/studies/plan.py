"""Expands a `StudyConfig` into validated runs, and resolves the settings they have in common."""

from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from keras_injection.errors import UserError
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.studies import jobs
from keras_injection.studies.config import StudyConfig
from keras_injection.studies.designs import (
    StudyRun,
    build_design,
    get_stack_depths,
    resolve_study_options,
)
from keras_injection.studies.directory import StudyDirectory
from keras_injection.studies.manifest import CorpusSummary
from keras_injection.studies.subprocesses import SubprocessError, run_in_subprocess
from keras_injection.text.languages import resolve_language
from keras_injection.training.config import TrainingConfig
from keras_injection.training.trainer import describe_new_run

# The settings that differ between the runs of a study, or that a study never sets.
_PER_RUN_SETTINGS = (
    *("strategy", "seed", "parameters", "injected_intermediate_dim", "max_minutes"),
    *("encoder_injected_layers", "decoder_injected_layers", "ablation", "init_from"),
)
_CHARACTERS_PER_TOKEN = 4


class StudyPlan:
    """The runs that a `study` command requests. The constructor validates them, and writes nothing.

    Attributes:
        options_by_study: The options of each requested study. The scheduler adds the `language` of
            "leave_out" once it is selected, which adds runs to the plan.
        corpus_summary: The `corpus` entry of the manifest.
    """

    def __init__(self, config: StudyConfig, corpus: PreparedCorpus) -> None:
        self.config = config
        self.directory = StudyDirectory(Path(config.study_dir))
        base_config = replace(
            config.training,
            data_dir=corpus.directory,
            strategy=None,
            zero_shot_aids=config.zero_shot_aids,
            optimizer=config.training.optimizer or "adamw",  # As in the paper.
            patience=0,
            same_batches=True,
            bare=True,
        )
        if base_config.forward_translation is None and self.directory.manifest_path.exists():
            stored_fraction = self.directory.read_manifest().shared_settings["forward_translation"]
            base_config = replace(base_config, forward_translation=stored_fraction)
        self._settings = describe_new_run(base_config)
        # The defaults of `size` and `max_steps` are resolved once, so that all variants get them.
        self._base_config = replace(
            base_config, size=self._settings["size"], max_steps=self._settings["max_steps"]
        )
        self._texts = corpus.read_parallel_texts(config.split)
        if not self._texts:
            raise UserError(
                f"The corpus in {corpus.directory} has no {config.split} text to score."
            )
        self.corpus_summary = CorpusSummary.from_corpus(corpus, self._texts)
        self.options_by_study = {
            study: resolve_study_options(config, study) for study in config.study
        }
        if "leave_out" in config.study and (language := _resolve_leave_out(config, corpus)):
            self.options_by_study["leave_out"]["language"] = language
        for run in self.list_runs():
            if run.seed == config.seeds[0]:
                describe_new_run(self.create_training_config(run))  # Validates the variant.

    @property
    def shared_settings(self) -> dict[str, Any]:
        """The settings that must be equal for the runs in a study directory to be comparable."""
        settings = {
            **self._settings,
            "validate_every": self._base_config.validate_every,
            "average_last": self._base_config.average_last,
            "split": self.config.split,
            "max_sentences": self.config.max_sentences,
            **asdict(self.config.search),
        }
        # Every study is `bare`, so these two cannot differ.
        omitted_names = {*_PER_RUN_SETTINGS, "bare", "protect"}
        return {name: value for name, value in settings.items() if name not in omitted_names}

    @property
    def needs_leave_out_language(self) -> bool:
        options = self.options_by_study.get("leave_out")
        return options is not None and "language" not in options

    def list_runs(self) -> list[StudyRun]:
        """Orders the runs by seed first, so that an interrupted study has complete comparisons."""
        depths = get_stack_depths(self._settings)
        variants = dict.fromkeys(
            variant
            for study, options in self.options_by_study.items()
            for variant in build_design(study, options, depths).variants.values()
        )
        return [StudyRun(variant, seed) for seed in self.config.seeds for variant in variants]

    def create_training_config(self, run: StudyRun) -> TrainingConfig:
        config = run.variant.apply_to(self._base_config)
        return replace(config, run_dir=self.directory.get_run_path(run), seed=run.seed)

    def format_summary(self) -> str:
        """Lists the runs, and estimates the time that the unfinished ones will take."""
        results = {run: self.directory.read_result(run) for run in self.list_runs()}
        lines = [f"  {run}{'  (finished)' if result else ''}" for run, result in results.items()]
        run_count = len(results)
        if self.needs_leave_out_language:
            deferred_count = 2 * len(self.config.seeds)
            lines.append(f"  and {deferred_count} without the language that injection affects most")
            run_count += deferred_count
        settings = self._settings
        title = (
            f"Study of {', '.join(self.config.study)}: {run_count} runs of "
            f"{settings['max_steps']:,} steps at size {settings['size']}, with "
            f"--zero_shot_aids={settings['zero_shot_aids']}."
        )
        durations = [result.duration_seconds for result in results.values() if result]
        if remaining_count := run_count - len(durations):
            run_seconds = fmean(durations) if durations else self._estimate_run_seconds()
            lines.append(
                f"{remaining_count} remaining. Expect about {tqdm.format_interval(run_seconds)} "
                f"per run, and {tqdm.format_interval(run_seconds * remaining_count)} in total "
                "with a single process."
            )
        return "\n".join([title, *lines])

    def _estimate_run_seconds(self) -> float:
        character_count = sum(
            len(reference)
            for text in self._texts.values()
            for reference in text.references[: self.config.max_sentences]
        )
        decoded_token_count = character_count / _CHARACTERS_PER_TOKEN * self.config.search.beam_size
        try:
            return run_in_subprocess(
                jobs.estimate_run_seconds, self._base_config, self._settings, decoded_token_count
            )
        except SubprocessError as error:  # Such as an unusable GPU, which would fail every run.
            raise UserError(str(error)) from None


def _resolve_leave_out(config: StudyConfig, corpus: PreparedCorpus) -> str | None:
    """Returns the language code that `--leave_out` names, or None if the flag is not set."""
    candidates = [code for code in corpus.languages if code != corpus.pivot_language]
    if len(candidates) < 2:
        raise UserError(
            f"--study=leave_out needs at least two languages besides the pivot language "
            f"{corpus.pivot_language}, and the corpus has {len(candidates)}."
        )
    if not config.leave_out:
        return None
    return resolve_language(config.leave_out, candidates, "--leave_out")
