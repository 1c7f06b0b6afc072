"""`eval`'s output directory, training corpus lookup and training overlap, with a stub search."""

import json
import os
import shutil

import pytest

from keras_injection import (
    EvaluationConfig,
    Hypothesis,
    PrepareConfig,
    UserError,
    evaluate_run,
    prepare_corpus,
)
from keras_injection.evaluation import bootstrap, evaluator, output_directory
from keras_injection.evaluation.report import format_summary
from keras_injection.inference.results import ProtectionCounts, Translation
from support import toy_task

# `toy_task.write_corpus` holds out the first 60 sentences, and trains on the rest.
SENTENCES = toy_task.generate_sentences(70)
TEST_INDICES, TRAINING_INDICES = range(30, 60), range(60, 70)


@pytest.fixture(autouse=True)
def translated_texts(model, monkeypatch):
    """Replaces search with the identity function, and records its inputs."""
    texts = []

    def copy_sources(_model, sources, *_args, **_kwargs):
        texts.extend(sources)
        return [Translation([Hypothesis(source, 0.0)], ProtectionCounts()) for source in sources]

    monkeypatch.setattr(type(model), "translate_with_counts", copy_sources)
    monkeypatch.setattr(evaluator, "load_model", lambda *_: model)
    monkeypatch.setattr(bootstrap, "RESAMPLE_COUNT", 1000)
    return texts


@pytest.fixture
def run_dir(trained_run, corpus, tmp_path):
    """A run and its corpus, as `project/run` and `project/data`."""
    data_dir = shutil.copytree(corpus.directory, tmp_path / "project/data")
    run_dir = tmp_path / "project/run"
    run_dir.mkdir()
    run_config = json.loads((trained_run() / "run.json").read_text())
    (run_dir / "run.json").write_text(
        json.dumps(run_config | {"data_dirs": [str(data_dir), "../data"]})
    )
    return run_dir


def update_settings(run_dir, **settings):
    run_config = json.loads((run_dir / "run.json").read_text())
    run_config["settings"] |= settings
    (run_dir / "run.json").write_text(json.dumps(run_config))


def write_files(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, "utf-8")


def read_files(directory):
    paths = filter(os.path.isfile, directory.rglob("[!.]*"))
    return {path.relative_to(directory).as_posix(): path.read_text("utf-8") for path in paths}


def list_output_files(direction):
    """The files of an evaluation of one direction."""
    names = (f"{name}/{direction}.txt" for name in ("hypotheses", "references", "sources"))
    return {*names, "report.html", "scores.json"}


def write_test_corpus(directory, **indices_by_language):
    for code, indices in indices_by_language.items():
        write_files(
            directory, {f"text.{code}": "".join(f"{SENTENCES[code][index]}\n" for index in indices)}
        )
    return (str(directory),)


def evaluate_directions(run_dir, *directions, **options):
    return evaluate_run(EvaluationConfig(run_dir, directions=directions, **options))


def test_only_files_written_by_eval_are_replaced_or_deleted(run_dir, tmp_path):
    output_dir = tmp_path / "results"
    user_files = {
        "hypotheses/vendor-de-en.txt": "vendor",
        "hypotheses/fr-en.txt": "a direction that is not evaluated",
        "notes.txt": "notes",
    }
    write_files(output_dir, user_files)
    evaluate_directions(run_dir, "de-fr", "en-de", "en-fr", pivot=True, output_dir=output_dir)
    user_files["hypotheses/en-fr.txt"] = "post-edited"
    write_files(output_dir, user_files)
    evaluate_directions(run_dir, "en-de", max_sentences=1, output_dir=output_dir)
    contents = read_files(output_dir)
    assert contents.keys() == {*user_files, *list_output_files("en-de")}
    assert user_files.items() <= contents.items()
    assert contents["hypotheses/en-de.txt"] == f"{SENTENCES['en'][30]}\n"


@pytest.mark.parametrize("has_evaluation", [False, True])
@pytest.mark.parametrize(
    "name", ["report.html", "scores.json", "hypotheses/de-fr.txt", "pivot_hypotheses"]
)
def test_user_file_at_an_output_path_is_rejected_before_translation(
    name, has_evaluation, run_dir, translated_texts
):
    if has_evaluation:
        evaluate_directions(run_dir, "de-fr")
        translated_texts.clear()
    write_files(run_dir / "eval", {"hypotheses/vendor-de-en.txt": "vendor", name: "{}"})
    expected = read_files(run_dir / "eval")
    with pytest.raises(UserError, match=rf"{name}.*another --output_dir"):
        evaluate_directions(run_dir, "de-fr", pivot=True)
    assert translated_texts == []
    assert read_files(run_dir / "eval") == expected


def test_evaluation_without_a_manifest_is_recognized_by_its_scores(run_dir):
    output_dir = run_dir / "eval"
    scores = evaluate_directions(run_dir, "de-fr", "en-de", pivot=True)
    del scores["training_overlap"]
    (output_dir / ".eval-files.json").unlink()
    for name in ("references", "sources"):  # A release without the manifest wrote neither.
        shutil.rmtree(output_dir / name)
    write_files(output_dir, {"scores.json": json.dumps(scores), "hypotheses/vendor-de-en.txt": "x"})
    report = (output_dir / "report.html").read_text("utf-8")

    write_files(output_dir, {"report.html": "user content"})
    with pytest.raises(UserError, match=r"report\.html"):
        evaluate_directions(run_dir, "en-fr")
    write_files(output_dir, {"report.html": report})
    evaluate_directions(run_dir, "en-fr")
    expected = {"hypotheses/vendor-de-en.txt", *list_output_files("en-fr")}
    assert read_files(output_dir).keys() == expected


@pytest.mark.parametrize("has_evaluation", [False, True])
@pytest.mark.parametrize("interrupted_name", ["en-de.txt", "report.html", "scores.json"])
def test_interrupted_evaluation_is_replaced(interrupted_name, has_evaluation, run_dir, monkeypatch):
    write_text = output_directory.write_text

    def write_then_interrupt(path, text):
        write_text(path, text)
        if path.name == interrupted_name:
            raise KeyboardInterrupt

    if has_evaluation:
        evaluate_directions(run_dir, "en-de", "fr-en")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output_directory, "write_text", write_then_interrupt)
        evaluate_directions(run_dir, "en-de", "fr-en", max_sentences=2)
    evaluate_directions(run_dir, "fr-en", max_sentences=1)
    contents = read_files(run_dir / "eval")
    assert contents.keys() == list_output_files("fr-en")
    assert contents["hypotheses/fr-en.txt"] == f"{SENTENCES['fr'][30]}\n"


@pytest.mark.parametrize("old_contents", [{}, {"manifest.json": "{}"}], ids=["empty", "corrupt"])
def test_training_corpus_is_found_relative_to_moved_run(old_contents, run_dir, tmp_path):
    moved_project = run_dir.parent.rename(tmp_path / "moved")
    (tmp_path / "project/data").mkdir(parents=True)
    write_files(tmp_path / "project/data", old_contents)
    assert evaluate_directions(moved_project / "run", "en-de")["directions"][0]["sentences"] == 30
    shutil.rmtree(moved_project / "data")
    with pytest.raises(UserError, match=r"moved/data contains no prepared corpus.*--data_dir"):
        evaluate_directions(moved_project / "run", "en-de")


def test_training_overlap_is_counted_excluded_and_reported(run_dir, tmp_path):
    indices = [60, 30, 61, 62, 31, 32]
    paths = write_test_corpus(tmp_path / "text", en=indices, de=indices, fr=indices)
    config = EvaluationConfig(run_dir, corpus=paths, directions=("en-de", "de-fr"), max_sentences=2)
    scores = evaluate_run(config)
    contents = read_files(run_dir / "eval")
    assert json.loads(contents["scores.json"])["training_overlap"] == {
        "checked": True,
        "warning": None,
        "test_pairs": 12,
        "excluded_pairs": 6,
        "excluded_by_direction": {"en-de": 3, "de-fr": 3},  # de-fr is zero-shot.
        "emptied_directions": [],
    }
    assert contents["hypotheses/de-fr.txt"].splitlines() == SENTENCES["de"][30:32]
    assert contents["training_overlap/de-fr.txt"] == "1\n3\n4\n"
    assert "excluded 6 of 12 test pairs" in format_summary(scores, config)
    assert "excluded 6 of 12 test pairs" in contents["report.html"]
    assert "(3 excluded as training overlap)" in contents["report.html"]


def test_direction_with_only_overlap_is_listed_and_not_scored(run_dir, tmp_path):
    paths = write_test_corpus(tmp_path / "text", en=[30, 31], de=[30, 31], fr=[60, 61])
    config = EvaluationConfig(run_dir, corpus=paths, directions=("en-de", "en-fr", "fr-en"))
    scores = evaluate_run(config)
    assert [(row["target"], row["sentences"]) for row in scores["directions"]] == [("de", 2)]
    assert "every pair overlaps: en-fr, fr-en." in format_summary(scores, config)


def test_corpus_with_only_overlap_is_rejected(run_dir, tmp_path):
    paths = write_test_corpus(tmp_path / "text", en=TRAINING_INDICES, de=TRAINING_INDICES)
    with pytest.raises(UserError, match="all 20 test pairs overlap"):
        evaluate_directions(run_dir, corpus=paths)
    assert not (run_dir / "eval").exists()


def test_languages_excluded_from_training_are_not_overlap(run_dir, tmp_path):
    update_settings(run_dir, without_languages=["fr"], init_from="digest")
    paths = write_test_corpus(tmp_path / "text", en=[30, 31], de=[30, 61], fr=[60, 61])
    overlap = evaluate_directions(run_dir, "de-en", "fr-en", corpus=paths)["training_overlap"]
    assert overlap["excluded_by_direction"] == {"de-en": 1}
    assert "--init_from model is unknown" in overlap["warning"]


def test_other_data_dir_is_checked_despite_its_different_vocabulary(run_dir, tmp_path):
    text_dir = toy_task.write_corpus(tmp_path / "text", seed=1, languages=("en", "de"))
    for code in ("en", "de"):
        lines = [SENTENCES[code][index] for index in (*TEST_INDICES, *TRAINING_INDICES)]
        write_files(text_dir, {f"test.{code}": "\n".join(lines) + "\n"})
    other_corpus = prepare_corpus(PrepareConfig((str(text_dir),), tmp_path / "other", 350))
    scores = evaluate_directions(run_dir, "en-de", data_dir=other_corpus.directory)
    assert scores["training_overlap"]["excluded_pairs"] == 10
    assert scores["directions"][0]["sentences"] == 30


@pytest.mark.parametrize("fault", ["missing corpus", "corrupt shard", "missing run.json"])
def test_unreadable_training_corpus_makes_overlap_unknown(fault, run_dir, tmp_path):
    if fault == "missing corpus":
        shutil.rmtree(run_dir.parent / "data")
    elif fault == "corrupt shard":
        shard = next(run_dir.parent.glob("data/*/*.tfrecord"))
        shard.write_bytes(bytes(shard.stat().st_size))
    else:
        (run_dir / "run.json").unlink()
    paths = write_test_corpus(tmp_path / "text", en=[30, 60], de=[30, 60])
    config = EvaluationConfig(run_dir, corpus=paths, directions=("en-de",))
    scores = evaluate_run(config)
    overlap = scores["training_overlap"]
    assert (overlap["checked"], overlap["excluded_pairs"]) == (False, None)
    assert scores["directions"][0]["sentences"] == 2
    for text in (format_summary(scores, config), (run_dir / "eval/report.html").read_text("utf-8")):
        assert "Overlap with the training data is unknown" in text
