"""Device selection. GPUs are mocks here: these tests check the calls to TensorFlow."""

import json
import os
import subprocess
import sys
from unittest import mock

import pytest
import tensorflow as tf

from keras_injection import UserError
from keras_injection.runtime.devices import configure_devices, may_use_gpu
from keras_injection.training.distribution import devices
from keras_injection.training.distribution.devices import DeviceOptions, set_up_devices
from support.commands import run_command

CLUSTER = {"cluster": {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}}
TF_CONFIG = json.dumps(CLUSTER | {"task": {"type": "worker", "index": 0}})


@pytest.fixture
def unusable_gpu(tmp_path_factory, monkeypatch):
    """`nvidia-smi` lists a GPU, and TensorFlow finds none."""
    executable = tmp_path_factory.mktemp("bin") / "nvidia-smi"
    executable.write_text("#!/bin/sh\necho 'GPU 0: NVIDIA A100'\n")
    executable.chmod(0o755)
    tf.config.list_physical_devices()  # Fixes this process's devices before the variable changes.
    monkeypatch.setenv("PATH", str(executable.parent), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")  # An index that no real GPU has.


@pytest.fixture
def gpu_config(monkeypatch):
    """Replaces `tf.config` with one that has two Ampere GPUs, and the strategies with mocks."""
    config, visible_gpus = mock.create_autospec(tf.config), ["GPU:0", "GPU:1"]
    config.get_visible_devices.side_effect = lambda _: list(visible_gpus)
    config.set_visible_devices.side_effect = lambda *_: visible_gpus.clear()
    config.get_logical_device_configuration.return_value = None
    config.experimental.get_device_details.return_value = {"compute_capability": (8, 0)}
    monkeypatch.setattr(tf, "config", config)
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", mock.MagicMock())
    monkeypatch.setattr(tf.distribute, "MultiWorkerMirroredStrategy", mock.MagicMock())
    monkeypatch.setattr(devices, "initialize_xla", mock.Mock())
    return config


@pytest.mark.full
def test_auto_trains_on_cpu_with_warning_if_gpu_is_unusable(unusable_gpu, tmp_path):
    result = run_command("train", cwd=tmp_path, strategy="0-T/0-T", max_steps=1, batch_tokens=64)
    warning, device_line, *_ = result.stderr.splitlines()
    assert warning.startswith("Training on the CPU.")
    assert "tensorflow[and-cuda]" in warning
    assert device_line.startswith("Devices: CPU")
    assert (tmp_path / "run/model.keras").exists()


@pytest.mark.parametrize(("device", "warning_count"), [("auto", 1), ("cpu", 0)])
def test_unusable_gpu_falls_back_to_cpu(device, warning_count, unusable_gpu, caplog):
    assert not set_up_devices(DeviceOptions(device=device)).on_gpu
    assert caplog.text.count("Training on the CPU") == warning_count


def test_driver_makes_a_gpu_possible_unless_gpus_are_hidden(unusable_gpu, monkeypatch):
    assert [may_use_gpu(device) for device in ("auto", "cpu", "gpu")] == [True, False, True]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert [may_use_gpu(device) for device in ("auto", "cpu", "gpu")] == [False, False, True]


def test_unusable_gpu_is_error_if_requested(unusable_gpu):
    with pytest.raises(UserError, match=r"--device=gpu needs a GPU.*--device=cpu"):
        set_up_devices(DeviceOptions(device="gpu"))


def test_unusable_gpu_is_error_in_cluster(unusable_gpu, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", TF_CONFIG)
    monkeypatch.setattr(tf.distribute, "MultiWorkerMirroredStrategy", None)  # Must open no port.
    with pytest.raises(UserError, match=r"nvidia-smi lists one.*--device=cpu"):
        set_up_devices(DeviceOptions())


@pytest.mark.parametrize("device", ["auto", "gpu"])
def test_gpu_memory_growth_is_enabled(device, gpu_config):
    assert configure_devices(device)
    expected_calls = [mock.call("GPU:0", True), mock.call("GPU:1", True)]
    assert gpu_config.experimental.set_memory_growth.mock_calls == expected_calls


def test_cpu_hides_gpus(gpu_config):
    assert not configure_devices("cpu")
    gpu_config.set_visible_devices.assert_called_once_with([], "GPU")


@pytest.mark.parametrize(
    ("precision", "expected_calls"), [("float32", [mock.call(False)]), (None, [])]
)
def test_float32_disables_tf32(precision, expected_calls, gpu_config):
    assert set_up_devices(DeviceOptions(precision=precision)).on_gpu
    assert gpu_config.experimental.enable_tensor_float_32_execution.mock_calls == expected_calls
    assert gpu_config.experimental.set_memory_growth.call_count == 2


@pytest.mark.parametrize(("device", "expected"), [("auto", "NCCL"), ("cpu", "AUTO")])
def test_gpu_workers_reduce_over_nccl(device, expected, gpu_config, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", TF_CONFIG)
    set_up_devices(DeviceOptions(device=device))
    options = tf.distribute.MultiWorkerMirroredStrategy.call_args.kwargs["communication_options"]
    assert options.implementation.name == expected


@pytest.mark.parametrize("backend", ["jax", pytest.param("torch", marks=pytest.mark.full)])
def test_other_backends_select_cpu_and_refuse_missing_gpu(backend, request):
    root = request.config.rootpath
    python = root / ".venv-jax/bin/python" if backend == "jax" else sys.executable
    if not os.access(python, os.X_OK):
        pytest.skip("`make test` builds .venv-jax")
    program = (
        "from keras_injection.runtime.devices import configure_devices\n"
        "print(configure_devices('cpu'), configure_devices('auto'))\n"
        "configure_devices('gpu')"
    )
    environment = os.environ | {"KERAS_BACKEND": backend}
    result = subprocess.run(
        [python, "-c", program], cwd=root, env=environment, capture_output=True, text=True
    )
    assert result.stdout == "False False\n", result.stderr
    assert f"the {backend} backend finds none" in result.stderr
