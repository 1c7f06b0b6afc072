import io
import json
import subprocess

import pytest

from keras_injection.decoding.config import SearchConfig
from keras_injection.inference import streaming
from keras_injection.inference.config import TranslateConfig
from support import toy_task
from support.commands import build_command, run_command

TEXTS = toy_task.generate_sentences(8, seed=5)
ENGLISH, GERMAN, FRENCH = (TEXTS[code][0] for code in ("en", "de", "fr"))
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


@pytest.fixture
def translate_text(model, monkeypatch):
    """Runs the command in this process, on the session's model."""
    monkeypatch.setattr(streaming, "load_model", lambda *_: model)

    def run_stream(text, **flags):
        writer = io.BytesIO()
        streaming.translate_stream(TranslateConfig(**flags), io.BytesIO(text.encode()), writer)
        return writer.getvalue().decode()

    return run_stream


def test_each_line_is_flushed_before_the_next_and_stderr_has_only_progress(model_path):
    command = build_command("translate", model=model_path, source="English", target="de")
    with subprocess.Popen(["timeout", "200", *command], encoding="utf-8", **PIPES) as process:
        for line, expected in [(ENGLISH, GERMAN), ("", ""), (TEXTS["en"][1], TEXTS["de"][1])]:
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == expected + "\n"
        remaining_stdout, stderr = process.communicate()
    assert (process.returncode, remaining_stdout) == (0, "")
    assert all("lines" in line for line in stderr.splitlines() if line)


@pytest.mark.parametrize("command_name", ["translate", "eval"])
def test_command_imports_no_framework_on_a_cpu(command_name, model_path, tmp_path):
    flags = {
        "translate": {"model": model_path, "source": "en", "target": "de"},
        "eval": {"run_dir": model_path.parent, "output_dir": tmp_path, "directions": "en-de"},
    }
    environment = {"PYTHONPROFILEIMPORTTIME": "1"}
    result = run_command(command_name, ENGLISH.encode(), env=environment, **flags[command_name])
    packages = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "numba" in packages
    assert packages.isdisjoint({"keras", "tensorflow", "torch", "jax"})


@pytest.mark.full
def test_exact_search_loads_keras_quietly(model_path):
    flags = {"model": model_path, "source": "en", "target": "de", "exact": True}
    result = run_command("translate", ENGLISH.encode(), **flags)
    assert result.stdout == f"{GERMAN}\n"
    assert all("lines" in line for line in result.stderr.splitlines() if line)


def test_broken_pipe_exits_141_silently(model_path):
    command = build_command("translate", model=model_path, source="en", target="de")
    with subprocess.Popen(command, encoding="utf-8", **PIPES) as process:
        process.stdout.close()
        process.stdin.write("\n")
        process.stdin.close()
        assert not process.stderr.read()
    assert process.returncode == 141


def test_missing_target_error_lists_the_models_languages(model_path):
    result = run_command("translate", expected_status=1, model=model_path, source="en")
    assert "de, en, fr" in result.stderr


@pytest.mark.parametrize("command_name", ["translate", "eval"])
def test_device_gpu_is_an_error_without_a_gpu(command_name, tmp_path):
    result = run_command(
        command_name,
        expected_status=1,
        env={"CUDA_VISIBLE_DEVICES": ""},
        cwd=tmp_path,
        device="gpu",
    )
    assert result.stderr.startswith("Error: --device=gpu needs a GPU")


def test_other_line_breaks_are_translated_as_spaces(translate_text):
    with_separators, with_returns = GERMAN.replace(" ", "\u2028"), GERMAN.replace(" ", "\r")
    text = f"\ufeff{GERMAN}\r\n\r\n{with_separators}\n \n{with_returns}"
    expected = f"{ENGLISH}\n\n{ENGLISH}\n\n{ENGLISH}\n"
    assert translate_text(text, source="de", target=("en",)) == expected


def test_several_targets_give_tab_separated_columns(translate_text):
    output = translate_text(f"{ENGLISH}\n\n", source="en", target=("de", "fr"))
    assert output == f"{GERMAN}\t{FRENCH}\n\n"


def test_per_row_reads_the_languages_of_each_line(translate_text):
    output = translate_text(f"en\tfr\t{ENGLISH}\nde\tfr\t{GERMAN}\n", per_row=True, pivot=True)
    assert output == f"{FRENCH}\n{FRENCH}\n"


def test_n_best_is_written_as_json(translate_text):
    output = translate_text(ENGLISH, source="en", target=("de",), search=SearchConfig(n_best=3))
    hypotheses = json.loads(output)
    assert (len(hypotheses), hypotheses[0]["text"]) == (3, GERMAN)


def test_score_writes_the_log_probability(translate_text, model):
    output = translate_text(f"{ENGLISH}\t{GERMAN}", source="en", target=("de",), score=True)
    (expected,) = model.score([ENGLISH], [GERMAN], "en", "de")
    assert float(output) == pytest.approx(expected, abs=1e-3)
