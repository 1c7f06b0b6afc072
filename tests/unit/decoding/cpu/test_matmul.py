import os
import subprocess
import sys

import llvmlite.binding
import pytest


@pytest.mark.parametrize(
    ("features", "expected_step"),
    [
        ("avx2 fma", "_emit_avx2_step"),
        pytest.param("avx2 fma avxvnni", "_emit_vnni_step", marks=pytest.mark.full),
        pytest.param("avx512f avx512bw avx512vnni", "_emit_vnni_step", marks=pytest.mark.full),
        pytest.param("", "_emit_portable_step", marks=pytest.mark.full),
    ],
)
def test_each_instruction_set_computes_exact_sums(features, expected_step, request):
    host_features = llvmlite.binding.get_host_cpu_features()
    if not all(map(host_features.get, features.split())):
        pytest.skip(f"This CPU lacks one of: {features}.")
    environment = os.environ | {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": ",".join(f"+{name}" for name in features.split()),
    }
    command = [
        sys.executable,
        request.config.rootpath / "tests/support/matmul_checks.py",
        expected_step,
    ]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
