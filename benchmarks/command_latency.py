"""The latency of each command from a cold process, and of `load_translator`."""

import argparse
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measurement import build_command, measure_seconds, monitor_command
from translation_speed import read_test_texts

from keras_injection import load_translator
from keras_injection.storage.run_directory import RunDirectory


def run_command(name: str, stdin: str = "", **flags: object) -> None:
    command = build_command(name, **flags)
    subprocess.run(command, input=stdin.encode(), check=True, capture_output=True)


def run_first_training_step(data_dir: Path) -> None:
    """Runs `train` until it writes its first log line."""
    with tempfile.TemporaryDirectory() as run_dir:
        command = build_command("train", data_dir=data_dir, run_dir=run_dir, size="small")
        monitor_command(command, RunDirectory(Path(run_dir)).read_log, stderr=subprocess.DEVNULL)


def print_latency(label: str, function: Callable[[], object], round_count: int = 1) -> None:
    seconds = [measure_seconds(function) for _ in range(round_count)]
    value_range = f" ({min(seconds):.1f} to {max(seconds):.1f})" if round_count > 1 else ""
    print(f"{label:44}{statistics.median(seconds):7.1f}{value_range}", flush=True)


def benchmark_latency(arguments: argparse.Namespace, run_dir: Path) -> None:
    run = RunDirectory(run_dir)
    direction, text = next(iter(read_test_texts(arguments, run).items()))
    print(f"\nLatency in seconds, with {run_dir}")
    repeated_workloads = {
        "train, to the first step, small": partial(run_first_training_step, arguments.data_dir),
        "load_translator": partial(load_translator, run.model_path),
        "translate, one sentence": partial(
            run_command, "translate", text.sources[0], model=run.model_path, **direction._asdict()
        ),
    }
    for label, workload in repeated_workloads.items():
        print_latency(label, workload, arguments.rounds)
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_dir, data_dir = Path(temporary_directory, "eval"), Path(temporary_directory, "data")
        print_latency(
            "eval, 100 sentences in every direction",
            partial(run_command, "eval", run_dir=run_dir, output_dir=output_dir, max_sentences=100),
        )
        if arguments.raw_corpus:
            print_latency(
                "prepare",
                partial(run_command, "prepare", corpus=arguments.raw_corpus, data_dir=data_dir),
            )
