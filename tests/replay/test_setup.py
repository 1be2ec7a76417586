"""`setup` says what it will fetch, leaves no half of a program, and can be run again."""

import platform
import sys
from pathlib import Path

import pytest

from ghostgpu.replay.installing.building import is_new_enough
from ghostgpu.replay.installing.parts import HERE, PARTS
from ghostgpu.replay.installing.stage import Setup
from ghostgpu.replay.plane import free_port
from support.builders import DEMO, failure, process, run


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GHOSTGPU_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.plane
def test_after_a_failure_it_installs_what_up_then_finds(cache):
    bare = {"PATH": "/usr/bin:/bin", "KUBEBUILDER_ASSETS": ""}
    failed = process("setup", f"--channel=http://127.0.0.1:{free_port()}/mirror", env=bare)
    assert (failed.returncode, "run the same command again" in failed.stderr) == (1, True)
    assert "Run `ghostgpu setup`" in process("up", DEMO, env=bare | {"PATH": str(cache)}).stderr

    first = process("setup", env=bare)
    assert first.returncode == 0, first.stderr
    assert first.stderr.index(" MB from conda-forge") < first.stderr.index("Fetching")
    assert {path.name for path in (cache / "bin").iterdir()} == set(PARTS["kubernetes"].programs)
    assert "download" not in process("setup", env=bare).stderr
    listed = process("up", DEMO, "--", "kubectl", "get", "nodes", "-o", "name", env=bare)
    assert len(listed.stdout.split()) == 43


@pytest.fixture
def go(cache, tmp_path, monkeypatch):
    """On a platform with no builds. This Go fails while the file that is returned exists."""
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    (tmp_path / "go").write_text(f"""#!/bin/sh
case "$*" in
*GOVERSION) echo go1.26.8;;
*Version*) echo v1.35.4;;
*Dir*) echo {tmp_path};;
*cmd/kueue) [ -e {tmp_path}/broken ] && {{ echo no route; exit 1; }};;
esac
all="$*"
while [ $# -gt 0 ]; do [ "$1" = -o ] && echo "$all" > "$2"; shift; done
exit 0
""")
    (tmp_path / "go").chmod(0o755)
    return tmp_path / "broken"


def test_a_failed_build_keeps_what_is_whole_and_goes_on_from_there(go, cache):
    go.touch()
    said = failure("setup", "kueue")
    assert "no build of it for Linux on riscv64" in said
    assert "Go could not build kueue. Its output ends:\n\n  no route" in said
    assert "gitVersion=v1.35.4" in (cache / "bin" / "kube-apiserver").read_text()
    assert sorted(path.name for path in cache.iterdir()) == ["bin", "kubernetes.installed", "lock"]
    assert not (cache / "bin" / "kueue").exists()
    go.unlink()
    again = run("setup", "kueue").stderr
    assert ("Building Kueue" in again, "Building Kubernetes" in again) == (True, False)


def test_a_program_that_is_gone_or_of_other_pins_is_installed_again(go, cache):
    run("setup", "kai", "volcano")
    (cache / "bin" / "kai-binder").unlink()
    (cache / "volcano.installed").write_text("older")
    assert list(Setup(["kai", "volcano"], "").missing) == ["kai", "volcano"]
    run("setup", "kai", "volcano")
    assert not Setup(["kai", "volcano"], "").missing


def test_without_the_extra_it_says_how_to_get_that(cache, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.delitem(sys.modules, "ghostgpu.replay.installing.conda", raising=False)
    monkeypatch.setitem(sys.modules, "rattler", None)
    assert "its extra `twin`" in failure("setup")


def test_every_program_is_a_tool_of_its_module():
    for name, module in (pair for part in PARTS.values() for pair in part.modules.items()):
        tools = (HERE / name / "go.mod").read_text().partition("\ntool ")[2].split()
        assert {str(Path(module.path, each)) for each in module.programs.values()} <= set(tools)


@pytest.mark.parametrize(("version", "is_used"), [("go1.19.8", False), ("go1.27", True)])
def test_an_old_go_is_passed_over(version, is_used, tmp_path):
    (tmp_path / "go").write_text(f"#!/bin/sh\necho {version}\n")
    (tmp_path / "go").chmod(0o755)
    assert is_new_enough(str(tmp_path / "go")) == is_used
