"""Times `translate` of one sentence and `eval` from a cold process, beside another release.

python benchmarks/translation_commands.py --run_dir=run [--baseline=CHECKOUT --baseline_run_dir=RUN]

An untimed `translate` goes first, so that Python's and Numba's caches are filled.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measurement import build_command

_PROJECT_ROOT = Path(__file__).parents[1]


def measure_command(checkout: Path, command: list[str], stdin: str = "") -> tuple[float, float]:
    """Returns the wall seconds and the peak memory in GB of a command of the release `checkout`."""
    start_time = time.perf_counter()
    with subprocess.Popen(
        command, cwd=checkout, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    ) as process:
        process.stdin.write(stdin)
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return time.perf_counter() - start_time, usage.ru_maxrss * 1024 / 1e9


def measure_translate(
    arguments: argparse.Namespace, checkout: Path, run_dir: Path
) -> tuple[float, float]:
    source, target = arguments.direction.split("-", 1)
    command = build_command(
        "translate", model=run_dir / "model.keras", source=source, target=target
    )
    return measure_command(checkout, command, f"{arguments.sentence}\n")


def measure_eval(
    arguments: argparse.Namespace, checkout: Path, run_dir: Path
) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as output_dir:
        command = build_command("eval", run_dir=run_dir, output_dir=output_dir, max_sentences=100)
        return measure_command(checkout, command)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_flag = parser.add_argument
    add_flag("--run_dir", type=Path, default="run", help="A trained run.")
    add_flag("--baseline", type=Path, help="A checkout of the release to compare with.")
    add_flag("--baseline_run_dir", type=Path, help="The run, in a format that the baseline reads.")
    add_flag("--commands", nargs="+", choices=["translate", "eval"], default=["translate", "eval"])
    add_flag("--rounds", type=int, default=3, help="Measurements of `translate`. `eval` runs once.")
    add_flag("--direction", default="de-en", help="The direction of --sentence.")
    add_flag("--sentence", default="Ein Mann mit einem roten Hut sitzt auf einer Bank im Park.")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    systems = {"ours": (_PROJECT_ROOT, arguments.run_dir.absolute())}
    if arguments.baseline:
        run_dir = arguments.baseline_run_dir or arguments.run_dir
        systems["baseline"] = arguments.baseline, run_dir.absolute()
    for system in systems.values():
        measure_translate(arguments, *system)
    workloads = {"translate": (measure_translate, arguments.rounds), "eval": (measure_eval, 1)}
    for command_name in arguments.commands:
        measure, round_count = workloads[command_name]
        rounds = [
            [measure(arguments, *system) for system in systems.values()] for _ in range(round_count)
        ]
        for name, results in zip(systems, zip(*rounds, strict=True), strict=True):
            seconds, peak_gb = zip(*results, strict=True)
            print(
                f"{command_name:10}{name:10}{statistics.median(seconds):8.2f} s "
                f"({min(seconds):.2f} to {max(seconds):.2f}){max(peak_gb):7.2f} GB",
                flush=True,
            )


if __name__ == "__main__":
    main()
