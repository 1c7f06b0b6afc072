"""The schema of `study.json`: everything but the scores that a study's report needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.format.evaluation_sets import ParallelText
from keras_injection.storage.migrations import migrate_settings
from keras_injection.studies.designs import (
    StudyDesign,
    StudyOptions,
    build_design,
    get_stack_depths,
)
from keras_injection.text.languages import Direction

FORMAT_VERSION = 1


class SamplePair(NamedTuple):
    """The first test pair of a direction. The report shows each variant's translation of it."""

    direction: Direction
    text: str
    reference: str


@dataclass(frozen=True)
class CorpusSummary:
    """What the report shows of the corpus, so that `--report_only` needs no corpus."""

    name: str
    is_demo: bool
    pivot_language: str
    pair_counts: dict[str, int]  # The number of training pairs, by language code.
    samples: list[SamplePair]

    @classmethod
    def from_corpus(cls, corpus: PreparedCorpus, texts: Mapping[Direction, ParallelText]) -> Self:
        """Takes a sample into each language from `texts`, zero-shot if there is one."""
        languages, samples = corpus.languages, []
        for index, target in enumerate(languages):
            sources = languages[index + 1 :] + languages[:index]
            directions = [Direction(source, target) for source in sources]
            if candidates := [direction for direction in directions if direction in texts]:
                direction = min(candidates, key=corpus.supervised_directions.__contains__)
                text = texts[direction]
                samples.append(SamplePair(direction, text.sources[0], text.references[0]))
        pair_counts = {
            code: sum(
                pair.pair_count
                for pair in corpus.language_pairs
                if code in (pair.first, pair.second)
            )
            for code in languages
        }
        name = corpus.directory.resolve().name
        return cls(name, corpus.is_demo, corpus.pivot_language, pair_counts, samples)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            name=stored["name"],
            is_demo=stored["is_demo"],
            pivot_language=stored["hub_language"],
            pair_counts=stored["pairs"],
            samples=[
                SamplePair(Direction(row["source"], row["target"]), row["text"], row["reference"])
                for row in stored["samples"]
            ],
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "is_demo": self.is_demo,
            "hub_language": self.pivot_language,
            "pairs": self.pair_counts,
            "samples": [
                {
                    "direction": str(sample.direction),
                    "source": sample.direction.source,
                    "target": sample.direction.target,
                    "text": sample.text,
                    "reference": sample.reference,
                }
                for sample in self.samples
            ],
        }


@dataclass
class StudyManifest:
    """The content of `study.json`.

    Attributes:
        shared_settings: The training and evaluation settings of every run. They never change.
        corpus: The corpus of every run.
        studies: The options of each study that any command has requested, by name.
        seeds: The seeds that any command has requested, ascending.
        requested_runs: The names of the runs that any command has requested, sorted.
        failures: The last error message of each run that has failed, by name.
    """

    shared_settings: dict[str, Any]
    corpus: CorpusSummary
    studies: dict[str, StudyOptions] = field(default_factory=dict)
    seeds: list[int] = field(default_factory=list)
    requested_runs: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            shared_settings=migrate_settings(stored["shared"]),
            corpus=CorpusSummary.from_json(stored["corpus"]),
            studies=stored["studies"],
            seeds=stored["seeds"],
            requested_runs=stored["asked"],
            failures=stored["failures"],
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "shared": self.shared_settings,
            "corpus": self.corpus.to_json(),
            "studies": self.studies,
            "seeds": self.seeds,
            "asked": self.requested_runs,
            "failures": self.failures,
        }

    def build_design(self, study: str) -> StudyDesign:
        return build_design(study, self.studies[study], get_stack_depths(self.shared_settings))
