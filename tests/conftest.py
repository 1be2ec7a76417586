import os
import warnings

import pytest

from support.control_plane import ALL_GATES, ControlPlane, find_programs


def missing(what):
    """CI must run everything; elsewhere, say loudly what was not run."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    warnings.warn(f"TESTS SKIPPED: they need {what}", stacklevel=2)
    pytest.skip(f"needs {what}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "programs" in item.fixturenames:
            item.add_marker("plane")


@pytest.fixture(scope="session")
def needs():
    return lambda found, what: found or missing(what)


@pytest.fixture(autouse=True)
def no_real_cluster(monkeypatch, tmp_path):
    """No test may find the developer's own cluster, or write into the checkout."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def programs():
    return find_programs() or missing(
        "etcd, kube-apiserver, kube-scheduler and kubectl on PATH or in KUBEBUILDER_ASSETS, "
        "or micromamba, mamba or conda to install them"
    )


@pytest.fixture(scope="session")
def start_plane(programs, tmp_path_factory):
    planes = {}

    def start(name, clear=True, **settings):
        if name not in planes:
            planes[name] = ControlPlane(programs, tmp_path_factory.mktemp(name), **settings)
        return planes[name].clear() if clear else planes[name]

    yield start
    for plane in planes.values():
        plane.stop()


@pytest.fixture
def source(start_plane):
    return start_plane("source", gates=ALL_GATES)


@pytest.fixture
def twin(start_plane):
    return start_plane("twin", gates=ALL_GATES)


@pytest.fixture
def bare(start_plane):
    """A server with every gate at its default."""
    return start_plane("bare")
