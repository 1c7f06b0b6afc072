"""The `translate` command."""

import sys

from keras_injection.flags.command import Command
from keras_injection.flags.translate import FLAG_GROUPS, read_translate_config
from keras_injection.runtime.logs import import_quietly


def main() -> None:
    config = read_translate_config()
    from keras_injection.inference.loading import select_model_module
    from keras_injection.inference.streaming import translate_stream

    import_quietly(select_model_module(config.model, config.device, config.is_exact))
    translate_stream(config, sys.stdin.buffer, sys.stdout.buffer)


COMMAND = Command(
    "translate",
    "Translate standard input to standard output, line by line.",
    "[--model=run/model.keras] --source=de --target=fr",
    FLAG_GROUPS,
    main,
)

if __name__ == "__main__":
    COMMAND.run(sys.argv[1:])
