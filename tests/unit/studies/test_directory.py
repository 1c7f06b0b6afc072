import json

import pytest

from keras_injection import TagStrategy, UserError
from keras_injection.storage.locks import DirectoryLockedError
from keras_injection.studies.designs import StudyRun, Variant
from keras_injection.studies.directory import StudyDirectory
from support.study_samples import write_synthetic_study

RUN = StudyRun(Variant(TagStrategy.parse("T-0/0-0")), seed=1)


@pytest.fixture
def directory(tmp_path):
    """Its stored settings are `num_layers`, for both stacks, and `max_steps`."""
    return StudyDirectory(write_synthetic_study(tmp_path, seeds=[1]))


def verify_settings(directory, **settings):
    corpus = directory.read_manifest().corpus
    directory.write_or_verify_manifest(
        {"num_layers": 2, "num_decoder_layers": 2, "max_steps": 10, "softmax": "full", **settings},
        corpus,
    )


def test_manifest_without_optimizer_accepts_adamw(directory):
    verify_settings(directory, optimizer="adamw")


def test_manifest_without_optimizer_rejects_muon(directory):
    with pytest.raises(UserError, match=r"optimizer \(was adamw, now muon\)"):
        verify_settings(directory, optimizer="muon")


def test_editing_manifest_preserves_stored_keys(directory):
    expected = json.loads(directory.manifest_path.read_text())
    with directory.edit_manifest() as manifest:
        manifest.seeds = [1, 2]
    actual = json.loads(directory.manifest_path.read_text())
    assert actual.pop("shared").items() >= expected.pop("shared").items()
    assert actual == expected | {"seeds": [1, 2]}


def test_newer_manifest_version_is_rejected(directory):
    directory.manifest_path.write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="format version 99"):
        directory.read_manifest()


def test_result_with_missing_key_is_reported_as_corrupt(directory):
    (directory.path / "T-0_0-0_seed1/result.json").write_text("{}")
    with pytest.raises(UserError, match=r"result\.json is corrupt"):
        directory.read_result(RUN)


def test_locked_run_cannot_be_locked_again(directory):
    with directory.lock_run(RUN), pytest.raises(DirectoryLockedError), directory.lock_run(RUN):
        pass
