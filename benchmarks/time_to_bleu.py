"""Training time to a supervised BLEU score, beside Hugging Face BART and Joey NMT.

python benchmarks/time_to_bleu.py --data_dir=data --target_bleu=36 --precision=float32

The learning rate decays to the end of a budget, so a run cannot be stopped at the target. Each
system therefore trains from scratch with several budgets, until two of them bracket the target, and
the time is interpolated. docs/performance.md gives the method and the results.
"""

import argparse
import importlib.util
import itertools
import json
import math
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measurement import build_command, measure_seconds
from training_speed import PRECISION, build_baseline_job, convert_pairs

from keras_injection import load_translator
from keras_injection.batching.sequences import TokenizedPairs, TokenSequences
from keras_injection.evaluation.metrics import compute_bleu
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.text.tokenizer import Tokenizer

BUDGET_FACTOR = 1.3
MAX_RUN_COUNT = 10  # Of one system, after its learning rate search.
BASELINE_NAMES = {"bart": "Hugging Face BART", "joey": "Joey NMT"}


class RunResult(NamedTuple):
    seconds: float
    bleu: float


class ValidationSet:
    """The first `sentence_count` validation sentences of each supervised direction."""

    def __init__(self, corpus: PreparedCorpus, sentence_count: int) -> None:
        self.vocabulary, self.tokenizer = corpus.vocabulary, Tokenizer(corpus.vocabulary.proto)
        self.rows = [
            (direction, source, reference)
            for direction, text in corpus.read_parallel_texts("validation").items()
            if direction in corpus.supervised_directions
            for source, reference in itertools.islice(
                zip(text.sources, text.references, strict=True), sentence_count
            )
        ]
        self.directions, self.sources, self.references = zip(*self.rows, strict=True)

    def tokenize_pairs(self) -> TokenizedPairs:
        def tokenize_side(texts: tuple[str, ...], side_index: int) -> TokenSequences:
            tag_ids = [self.vocabulary.tag_ids[codes[side_index]] for codes in self.directions]
            return TokenSequences.from_lists(self.tokenizer.tokenize(texts), tag_ids)

        return TokenizedPairs(tokenize_side(self.sources, 0), tokenize_side(self.references, 1))

    def compute_mean_bleu(self, hypotheses: list[str]) -> float:
        scores = []
        rows = zip(self.directions, hypotheses, self.references, strict=True)
        for direction, group in itertools.groupby(rows, lambda row: row[0]):
            _, outputs, references = zip(*group, strict=True)
            scores.append(compute_bleu(outputs, references, direction.target).score)
        return statistics.fmean(scores)


def train_ours(flags: dict, validation: ValidationSet, step_count: int) -> RunResult:
    """Times the entire command: start-up, compilation, validation and saving."""
    with tempfile.TemporaryDirectory() as run_dir:
        command = build_command("train", run_dir=run_dir, max_steps=step_count, **flags)
        seconds = measure_seconds(subprocess.run, command, check=True, capture_output=True)
        model = load_translator(Path(run_dir, "model.keras"))
    sources, targets = zip(*validation.directions, strict=True)
    search = {"beam_size": 1, "exact": True, "bare": True, "split_sentences": False}
    hypotheses = model.translate(validation.sources, sources, targets, **search)
    return RunResult(seconds, validation.compute_mean_bleu(hypotheses))


def train_baseline(
    arguments: list[str], job: dict, validation: ValidationSet, step_count: int
) -> RunResult:
    """Times only the training steps: no start-up, batching, validation or saving."""
    command = [sys.executable, Path(__file__).with_name("baseline_training.py"), *arguments]
    job = job | {"steps": step_count, "translate": convert_pairs(validation.tokenize_pairs())}
    seconds, token_ids = json.loads(subprocess.check_output(command, input=pickle.dumps(job)))
    return RunResult(
        seconds, validation.compute_mean_bleu(validation.tokenizer.detokenize(token_ids))
    )


def find_time_to_bleu(
    name: str, train: Callable[[int], RunResult], step_count: int, target_bleu: float
) -> float:
    """Interpolates log-seconds linearly in BLEU. NaN if no two budgets bracket the target."""
    results: list[RunResult] = []
    for _ in range(MAX_RUN_COUNT):
        results.append(result := train(step_count))
        print(f"{name}, {step_count:,} steps: {result.seconds:.0f} s, BLEU {result.bleu:.1f}")
        low, high = (function(results[-2:], key=lambda run: run.bleu) for function in (min, max))
        if low.bleu < target_bleu <= high.bleu:
            log_seconds = np.log([low.seconds, high.seconds])
            return math.exp(np.interp(target_bleu, [low.bleu, high.bleu], log_seconds))
        step_count = round(step_count * BUDGET_FACTOR ** (1 if result.bleu < target_bleu else -1))
    return math.nan


def parse_arguments() -> argparse.Namespace:
    def parse_floats(text: str) -> list[float]:
        return list(map(float, text.split(",")))

    parser = argparse.ArgumentParser(description=__doc__)
    add_flag = parser.add_argument
    add_flag("--data_dir", type=Path, default="data", help="The prepared corpus to train on.")
    add_flag("--target_bleu", type=float, required=True, help="Of greedy search on validation.")
    add_flag("--precision", choices=["float32", "bfloat16"], default=PRECISION)
    add_flag("--steps", type=int, default=1300, help="The first budget of each system.")
    add_flag("--learning_rates", type=parse_floats, default="0.001,0.002,0.004")
    add_flag("--sentences", type=int, default=500, help="Validation sentences a direction.")
    add_flag("--compile", action="store_true", help="Run the baselines with torch.compile.")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)
    corpus = PreparedCorpus.open(arguments.data_dir)
    validation = ValidationSet(corpus, arguments.sentences)
    flags = {
        "data_dir": arguments.data_dir,
        "zero_shot_aids": "none",
        "device": "cpu",
        "precision": arguments.precision,
    }
    search_budgets = partial(
        find_time_to_bleu, step_count=arguments.steps, target_bleu=arguments.target_bleu
    )
    seconds = {"Ours": search_budgets("Ours", partial(train_ours, flags, validation))}

    # The baselines get our default dimensions and dropout, and the warm-up of our AdamW.
    epoch_size = 2 * sum(language_pair.pair_count for language_pair in corpus.language_pairs)
    job = build_baseline_job(flags | {"max_steps": arguments.steps}, epoch_size)
    job["warmup_steps"] = 300
    for baseline, name in BASELINE_NAMES.items():
        if baseline == "joey" and not importlib.util.find_spec("joeynmt"):
            print(f"{name} is not installed.")
            continue
        options = [baseline, f"--dtype={arguments.precision}", *["--compile"] * arguments.compile]
        trainers = {
            rate: cache(partial(train_baseline, options, job | {"learning_rate": rate}, validation))
            for rate in arguments.learning_rates
        }
        scores = {rate: train(arguments.steps).bleu for rate, train in trainers.items()}
        print(
            f"{name}, BLEU by learning rate: { {rate: round(scores[rate], 1) for rate in scores} }"
        )
        seconds[name] = search_budgets(name, trainers[max(scores, key=scores.__getitem__)])

    print(
        f"\nSeconds to {arguments.target_bleu} BLEU, {arguments.precision}, and our fraction of it"
    )
    for name, value in seconds.items():
        print(f"{name:24}{value:9,.0f}{seconds['Ours'] / value:8.0%}")


if __name__ == "__main__":
    main()
