"""The `eval` command."""

import sys
from pathlib import Path

from keras_injection.flags.command import Command
from keras_injection.flags.eval import FLAG_GROUPS, read_evaluation_config
from keras_injection.runtime.logs import import_quietly
from keras_injection.storage.run_directory import RunDirectory


def main() -> None:
    config = read_evaluation_config()
    from keras_injection.inference.loading import select_model_module

    model_path = RunDirectory(Path(config.run_dir)).model_path
    import_quietly(select_model_module(model_path, config.device, config.search.exact))
    import_quietly("keras_injection.evaluation.evaluator")
    from keras_injection.evaluation.evaluator import evaluate_run
    from keras_injection.evaluation.report import format_summary

    print(format_summary(evaluate_run(config), config))


COMMAND = Command(
    "eval",
    "Score a run's model in every direction, and write a report.",
    "[--run_dir=run] [--corpus=PATH] [--pivot]",
    FLAG_GROUPS,
    main,
)

if __name__ == "__main__":
    COMMAND.run(sys.argv[1:])
