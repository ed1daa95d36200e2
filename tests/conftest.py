import platform

import pytest


@pytest.fixture(params=["host", "avx2", "baseline"])
def cpu(request, monkeypatch):
    """Generate code for this machine, and for the older x86 CPUs that it can stand in for."""
    if request.param != "host":
        from llvmlite.binding import get_host_cpu_features

        if platform.machine() not in ("x86_64", "AMD64") or not get_host_cpu_features()["avx2"]:
            pytest.skip("needs an x86-64 CPU with AVX2")
        monkeypatch.setenv("AUTOGRAD_CPU", request.param)
