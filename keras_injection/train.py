"""The `train` command."""

import json
import logging
import os
import shlex
import sys
from pathlib import Path

from absl import flags

from keras_injection.flags.command import Command
from keras_injection.flags.train import FLAG_GROUPS, read_training_config
from keras_injection.runtime.cpu import get_huge_page_environment
from keras_injection.runtime.logs import import_quietly

_PROGRAM_NAMES = frozenset(["keras-injection", "keras_injection", "keras_injection.train"])


def main() -> None:
    config = read_training_config()
    if config.is_paper_size:
        _restart_with_huge_pages()
    import_quietly("keras_injection.training.trainer")
    from keras_injection.training.trainer import describe_training, train_model

    if flags.FLAGS.dry_run:
        print(json.dumps(describe_training(config), indent=2))
        return
    run_dir = shlex.quote(str(train_model(config).parent))
    logging.getLogger("keras_injection").info(f"Next: keras-injection eval --run_dir={run_dir}")


def _restart_with_huge_pages() -> None:
    """glibc reads its tunables only at start-up. A host program, such as a notebook, is kept."""
    is_command = any(Path(argument).name in _PROGRAM_NAMES for argument in sys.orig_argv[1:])
    if is_command and (tunables := get_huge_page_environment()):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | tunables)


COMMAND = Command(
    "train",
    "Train a translation model, or resume a run.",
    "[--data_dir=data] [--run_dir=run] [--max_steps=1600]",
    FLAG_GROUPS,
    main,
)

if __name__ == "__main__":
    COMMAND.run(sys.argv[1:])
