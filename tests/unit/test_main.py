"""`keras-injection COMMAND`, and each command's `--help`."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest

import keras_injection

COMMANDS = ["prepare", "train", "eval", "translate", "study", "export"]
SCRIPT = Path(sys.executable).with_name("keras-injection")


def run_script(*arguments):
    return subprocess.run([SCRIPT, *arguments], capture_output=True, text=True, timeout=60)


def list_flags(help_text):
    return re.findall(r"^  --(?:\[no\])?(\w+)", help_text, re.MULTILINE)


@pytest.mark.parametrize("arguments", [[], ["--help"]])
def test_usage_lists_the_commands(arguments):
    result = run_script(*arguments)
    assert result.returncode == 0
    assert re.findall(r"^  (\w+) ", result.stdout, re.MULTILINE) == COMMANDS


def test_unknown_command_exits_1_with_the_usage():
    result = run_script("trian")
    assert result.returncode == 1
    assert result.stderr.startswith("Error: unknown command 'trian'.")
    assert "\n  train " in result.stderr


def test_help_starts_with_the_common_flags():
    help_text = run_script("train", "--help").stdout
    assert re.findall(r"^(\w.*):$", help_text, re.MULTILINE)[:2] == ["Common flags", "Data"]
    assert list_flags(help_text)[:4] == ["data_dir", "run_dir", "size", "max_steps"]


@pytest.mark.parametrize(
    ("command", "config_name", "fields_without_flag"),
    [
        ("prepare", "PrepareConfig", {"is_demo"}),
        ("train", "TrainingConfig", {"feed_forward_class", "extra_losses", "callbacks"}),
        ("eval", "EvaluationConfig", {"search"}),
        ("study", "StudyConfig", {"training", "search"}),
        ("export", "ExportConfig", set()),
    ],
)
def test_help_lists_every_config_field(command, config_name, fields_without_flag):
    fields = {field.name for field in dataclasses.fields(getattr(keras_injection, config_name))}
    assert fields - set(list_flags(run_script(command, "--help").stdout)) == fields_without_flag


def test_module_form_prints_the_same_help_without_importing_keras():
    command = [sys.executable, "-X", "importtime", "-m", "keras_injection.translate", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.stdout == run_script("translate", "--help").stdout
    assert re.search(r"\| +absl$", result.stderr, re.MULTILINE)
    assert not re.search(r"\| +(keras|tensorflow)$", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["export", "--output=out"], "Error: --format is required"),
        (["train", "data"], "Error: Unexpected 'data'"),
        (["study", "--seeds=1,x"], "Error: --seeds takes integers, as in 1,2,3; found 1,x."),
    ],
)
def test_invalid_arguments_exit_1_with_one_line(arguments, expected):
    result = run_script(*arguments)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith(expected)
