"""Training throughput and validation loss, compared with the PyTorch baselines.

Ours is the `train` command, including its input pipeline; a baseline's batches are built before it
is timed. Throughput counts target tokens with `</s>`, and excludes compilation.
"""

import argparse
import importlib.util
import json
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measurement import Measurement, build_command, compare_throughput, monitor_command
from paper_corpus import generate_paper_corpus

from keras_injection import TrainingConfig, load_translator
from keras_injection.batching.sequences import TokenizedPairs
from keras_injection.pipelines.format.corpus import PreparedCorpus
from keras_injection.pipelines.loading.shard_reader import ShardReader
from keras_injection.runtime.cpu import has_bfloat16
from keras_injection.storage.run_directory import RunDirectory
from keras_injection.training.trainer import describe_new_run

STEP_COUNT_BY_SIZE = {"tiny": 200, "mini": 120, "small": 80, "base": 20, "paper": 8}
LEARNING_STEP_COUNT = 500
BASELINE_PAIR_COUNT = 65_536
# PyTorch emulates bfloat16 on a CPU that lacks it, which is many times slower than float32.
PRECISION = "bfloat16" if has_bfloat16() else "float32"
COMMON_FLAGS = {
    "batch_tokens": 2048,
    "zero_shot_aids": "none",
    "bare": True,
    "optimizer": "adamw",
    "device": "cpu",
    "precision": PRECISION,
}


def benchmark_training(arguments: argparse.Namespace, size: str) -> None:
    step_count = STEP_COUNT_BY_SIZE[size]
    with tempfile.TemporaryDirectory() as temporary_directory:
        data_dir = arguments.data_dir
        if size == "paper":
            data_dir = generate_paper_corpus(Path(temporary_directory), max_length=39).directory
        flags = {"data_dir": data_dir, "size": size, "max_steps": step_count, **COMMON_FLAGS}
        job = build_baseline_job(flags) | {"steps": step_count}
        systems = {
            "ours": partial(measure_train_command, flags),
            "ours, no injection": partial(measure_train_command, flags | {"strategy": "ST-T/0-0"}),
            "BART": partial(measure_baseline, job, "bart"),
            "BART, compiled": partial(measure_baseline, job, "bart", "--compile"),
        }
        default_settings = describe_new_run(TrainingConfig(**flags | {"optimizer": None}))
        if default_settings["optimizer"] == "muon":
            systems["ours, Muon"] = partial(measure_train_command, flags | {"optimizer": "muon"})
        systems["ours, sampled softmax"] = partial(
            measure_train_command, flags | {"softmax": "sampled"}
        )
        if importlib.util.find_spec("joeynmt"):
            systems["Joey NMT"] = partial(measure_baseline, job, "joey")
        systems = {name: system for name, system in systems.items() if name not in arguments.skip}
        title = (
            f"Training, {size}, {job['parameters']:,} parameters, {PRECISION}: "
            "target tokens a second"
        )
        throughput = compare_throughput(title, systems, arguments.rounds)
    gigaflops = throughput * count_flops_per_token(job) / 1e9
    peak_gigaflops = json.loads(subprocess.check_output(build_baseline_command("matmul"))) / 1e9
    print(
        f"Ours reaches {gigaflops:.0f} GFLOP/s, {gigaflops / peak_gigaflops:.0%} of the matmul "
        f"peak of {peak_gigaflops:.0f}"
    )


def compare_validation_loss(arguments: argparse.Namespace) -> None:
    """Trains our model and BART on equally many target tokens, and prints both losses."""
    flags = {
        "data_dir": arguments.data_dir,
        "size": "small",
        "max_steps": LEARNING_STEP_COUNT,
        **COMMON_FLAGS,
    }
    with tempfile.TemporaryDirectory() as run_dir:
        command = build_command(
            "train", **flags, run_dir=run_dir, validate_every=LEARNING_STEP_COUNT
        )
        subprocess.run(command, check=True, capture_output=True)
        run = RunDirectory(Path(run_dir))
        model, token_count = load_translator(run.model_path), run.read_log()[-1]["target_tokens"]
    corpus = PreparedCorpus.open(arguments.data_dir)
    pairs = TokenizedPairs.concatenate(
        [
            model.tokenize_pairs(text.sources, text.references, *direction)
            for direction, text in corpus.read_parallel_texts("validation").items()
            if direction in corpus.supervised_directions
        ]
    )
    loss = -model.engine.score_pairs(pairs).sum() / np.sum(pairs.targets.lengths + 1)
    job = build_baseline_job(flags) | {"tokens": token_count, "validation": convert_pairs(pairs)}
    print(f"\nAfter {token_count:,} target tokens at small size, our validation loss is {loss:.3f}")
    print(f"BART: {measure_baseline(job, 'bart').note}", flush=True)


def build_baseline_job(flags: dict, pair_count: int = BASELINE_PAIR_COUNT) -> dict:
    """Returns our resolved settings, with the first shuffle buffer of our data as `pairs`."""
    settings = describe_new_run(TrainingConfig(**flags))
    corpus = PreparedCorpus.open(flags["data_dir"])
    reader = ShardReader(corpus, pair_count, settings["temperature"], settings["seed"])
    return settings | {"pairs": convert_pairs(reader.read_buffer(0))}


def convert_pairs(pairs: TokenizedPairs) -> list[tuple]:
    """Returns `(source_ids, target_ids, source_tag, target_tag)` tuples of built-in types."""
    sides = pairs.sources, pairs.targets
    token_ids = [side.to_lists() for side in sides]
    tag_ids = [side.tag_ids.tolist() for side in sides]
    return list(zip(*token_ids, *tag_ids, strict=True))


def count_flops_per_token(job: dict) -> float:
    """Counts the forward and backward weight matmuls for one encoder and one decoder position."""
    hidden_dim, intermediate_dim = job["hidden_dim"], job["injected_intermediate_dim"]
    layer_weight_count = 12 * hidden_dim**2 + 4 * hidden_dim * intermediate_dim
    return 6 * (job["num_layers"] * layer_weight_count + job["vocabulary_size"] * hidden_dim)


def measure_train_command(flags: dict) -> Measurement:
    """Kills `train` after `flags["max_steps"]` steps of a longer budget, before it saves."""
    step_count = flags["max_steps"]
    with tempfile.TemporaryDirectory() as run_dir:
        run = RunDirectory(Path(run_dir))
        overrides = {"max_steps": 2 * step_count, "log_every": step_count}
        command = build_command("train", run_dir=run_dir, **flags | overrides)
        # The log's first line is for step 1, and its second for `step_count`.
        samples = monitor_command(
            command, lambda: len(run.read_log()) > 1, stderr=subprocess.DEVNULL
        )
        return Measurement(run.read_log()[1]["target_tokens_per_second"], samples[-1, 2])


def measure_baseline(job: dict, *arguments: str) -> Measurement:
    output = subprocess.check_output(build_baseline_command(*arguments), input=pickle.dumps(job))
    return Measurement(*json.loads(output))


def build_baseline_command(*arguments: str) -> list[str]:
    script_path = Path(__file__).with_name("baseline_training.py")
    return [sys.executable, str(script_path), f"--dtype={PRECISION}", *arguments]
