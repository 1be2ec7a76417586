"""The same cluster and the same identity as kubectl, against the real server."""

import base64
import json
import os
import pty
import signal
import socket
import ssl
import subprocess
import sys
import time

import pytest
import yaml

from ghostgpu.replay.plane import free_port
from ghostgpu.snapshot.live import kubeconfig, transport
from support import stub
from support.builders import GHOSTGPU, failure, node, process, run
from support.control_plane import write_kubeconfig

TOKEN = "reader-secret-token"


@pytest.fixture
def plane(source):
    source.create([node()])
    return source


@pytest.fixture
def config(plane, tmp_path):
    def write(user, name="config", **cluster):
        path = tmp_path / name
        return f"--kubeconfig={write_kubeconfig(path, plane.cluster | cluster, user)}"

    return write


def reads_as(plane, *flags, **settings):
    run("snapshot", *flags, **settings)
    event = [each for each in plane.audit_events() if "/nodes" in each["requestURI"]][-1]
    return event.get("impersonatedUser", event["user"])


def plugin(tmp_path, body, **settings):
    script = tmp_path / "plugin"
    script.write_text(f"#!{sys.executable}\nimport json, os, sys\n{body}\n")
    script.chmod(0o755)
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", **settings}
    }


def answer(**status):
    return f"print(json.dumps({{'status': {status!r}}}))"


def test_the_first_current_context_and_the_first_entry_win(plane, tmp_path):
    closed = {"server": f"https://127.0.0.1:{free_port()}"}
    (tmp_path / "empty").touch()
    files = [
        tmp_path / "absent",
        tmp_path / "empty",
        write_kubeconfig(tmp_path / "a", plane.cluster, {"token": TOKEN}, "a"),
        write_kubeconfig(tmp_path / "b", closed, {}, "b"),
        write_kubeconfig(tmp_path / "c", closed, {}, "a", current=False),
    ]
    env = {"KUBECONFIG": os.pathsep.join(map(str, files))}
    assert reads_as(plane, env=env)["username"] == "reader"
    assert "refused" in failure("snapshot", "--context=b", env=env)


def test_impersonation_is_honoured(plane, config):
    groups = ["system:masters", "b"]
    user = {"token": TOKEN, "as": "zoë", "as-groups": groups, "as-user-extra": {"a/b": ["c"]}}
    seen = reads_as(plane, config(user))
    assert (seen["username"], seen["groups"][:2], seen["extra"]) == ("zoë", groups, {"a/b": ["c"]})
    assert reads_as(plane, config(user), "--as=other")["username"] == "other"
    assert "may not list nodes" in failure("snapshot", config({"token": TOKEN}), "--as=weak")


def test_a_token_file_is_trimmed_and_found_beside_its_kubeconfig(plane, config, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "token").write_text(f"{TOKEN}\r\n")
    assert reads_as(plane, config({"tokenFile": "token"}, "folder/config"))["username"] == "reader"


@pytest.mark.parametrize(
    "user", [{"token": "hunter2\nx"}, {"token": "hunter2"}, {"token": ["hunter2"]}]
)
def test_no_token_appears_in_a_message(user, config):
    assert "hunter2" not in failure("snapshot", "-v", config(user))


def test_a_broken_kubeconfig_is_not_quoted(tmp_path):
    (tmp_path / "config").write_text("users:\n- user:\n    token: hunter2: [")
    message = failure("snapshot", "--kubeconfig=config")
    assert "line 3" in message
    assert "hunter2" not in message


def test_a_failing_plugin_stops_the_run_and_is_heard(config, tmp_path):
    user = plugin(tmp_path, "print('hunter2'); sys.exit('Please log in first')")
    result = process("snapshot", config(user))
    assert result.returncode == 1
    assert "Please log in first" in result.stderr
    assert "exit code 1" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr
    missing = {"exec": {"command": "no-such-plugin", "installHint": "Get it from IT"}}
    assert "Get it from IT" in failure("snapshot", config(missing))
    assert "hunter2" not in failure("snapshot", config(plugin(tmp_path, "print('hunter2')")))


def test_a_plugin_can_prompt_when_stdout_is_redirected(config, tmp_path):
    body = (
        "spec = json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']\n"
        "print('Token?', spec['interactive'], spec['cluster']['server'], os.environ['A'], "
        "file=sys.stderr)\n"
        "print(json.dumps({'status': {'token': input()}}))"
    )
    settings = {"provideClusterInfo": True, "env": [{"name": "A", "value": "b"}]}
    flag = config(plugin(tmp_path, body, interactiveMode="Always", **settings))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{TOKEN}\n".encode())
    result = process("snapshot", flag, stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert result.returncode == 0
    assert result.stderr.startswith("Token? True https://127.0.0.1:")
    assert "needs a terminal" in process("snapshot", flag, stdin=subprocess.DEVNULL).stderr


@pytest.mark.parametrize(("first", "runs"), [(TOKEN, 1), ("revoked", 2)])
def test_a_plugin_runs_again_only_when_refused_or_expired(first, runs, config, tmp_path):
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 120))
    body = (
        "log = open('runs', 'a'); was_run = log.tell(); log.write('x')\n"
        f"token = {TOKEN!r} if was_run else {first!r}\n"
        f"print(json.dumps({{'status': {{'token': token, 'expirationTimestamp': {soon!r}}}}}))"
    )
    run("snapshot", config(plugin(tmp_path, body)))
    assert (tmp_path / "runs").read_text() == "x" * runs
    run("snapshot", config(plugin(tmp_path, body.replace(soon, "2001-01-01T00:00:00Z"))))
    assert len((tmp_path / "runs").read_text()) > runs + 3


def test_client_certificates_work_inline_by_path_and_from_a_plugin(plane, config, tmp_path):
    paths = {"client-certificate": "client.crt", "client-key": "client.key"}
    certificate, key = ((plane.folder / name).read_text() for name in paths.values())
    users = [
        {f"{field}-data": plane.inline(name) for field, name in paths.items()},
        {field: str(plane.folder / name) for field, name in paths.items()},
        plugin(tmp_path, answer(clientCertificateData=certificate, clientKeyData=key)),
    ]
    assert [reads_as(plane, config(user))["username"] for user in users] == ["carol"] * 3


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_no_key_file_outlives_a_signal(stop, plane, config, tmp_path):
    (tmp_path / "temp").mkdir()
    user = {
        "client-certificate-data": plane.inline("client.crt"),
        "client-key-data": plane.inline("client.key"),
    }
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        flag = config(user, server=f"https://127.0.0.1:{silent.getsockname()[1]}")
        env = os.environ | {"TMPDIR": str(tmp_path / "temp")}
        with subprocess.Popen([*GHOSTGPU, "snapshot", flag], env=env) as child, silent.accept()[0]:
            child.send_signal(stop)
            child.wait()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["config", "temp"]


def test_a_legacy_provider_is_never_refreshed_nor_the_kubeconfig_rewritten(plane, config, tmp_path):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": 1}).encode()).decode().rstrip("=")
    expired = {"name": "oidc", "config": {"id-token": f"a.{claims}.c", "refresh-token": "r"}}
    flag = config({"auth-provider": expired})
    before = (tmp_path / "config").read_bytes()
    assert "Run `kubectl get nodes` once" in failure("snapshot", flag)
    assert (tmp_path / "config").read_bytes() == before
    valid = {"name": "gcp", "config": {"access-token": TOKEN, "expiry": "2999-01-01T00:00:00Z"}}
    assert reads_as(plane, config({"auth-provider": valid}))["username"] == "reader"


def test_old_certificates_pass_under_strict_defaults_with_verification_still_on(
    plane, config, monkeypatch
):
    default = ssl.create_default_context

    def as_in_python_3_13(**settings):
        context = default(**settings)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    strict = as_in_python_3_13(cafile=plane.folder / "ca.crt")
    with (
        pytest.raises(ssl.SSLCertVerificationError),
        socket.create_connection(("127.0.0.1", plane.port)) as raw,
    ):
        strict.wrap_socket(raw, server_hostname="127.0.0.1")

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    user = {"token": TOKEN}
    run("snapshot", config(user))
    run("snapshot", config(user, **{"tls-server-name": "api.test"}))
    assert "verify failed" in failure("snapshot", config(user, **{"tls-server-name": "other.test"}))
    untrusted = {"certificate-authority-data": plane.inline("client.crt")}
    assert "verify failed" in failure("snapshot", config(user, **untrusted))
    run(
        "snapshot",
        config(user, **{"certificate-authority-data": "", "insecure-skip-tls-verify": True}),
    )


def test_proxies_work_or_fail_clearly(plane, config):
    user = {"token": TOKEN}
    with stub.serving(stub.Proxy) as proxy:
        url = proxy.url.replace("//", "//me:p%40ss@")
        run("snapshot", config(user, **{"proxy-url": url}), env={"NO_PROXY": "*"})
        assert proxy.requests == [f"127.0.0.1:{plane.port}"]
        run("snapshot", config(user), env={"HTTPS_PROXY": url})
        assert len(proxy.requests) == 1
        by_name = config(user, server=f"https://api.test:{plane.port}")
        run("snapshot", by_name, env={"HTTPS_PROXY": url, "NO_PROXY": "", "no_proxy": ""})
        assert proxy.requests[-1] == f"api.test:{plane.port}"
        message = failure(
            "snapshot", config(user, **{"proxy-url": url.replace("p%40ss", "hunter2")})
        )
    assert "407" in message
    assert "proxy" in message
    assert "hunter2" not in message
    assert "SOCKS" in failure(
        "snapshot", config(user, **{"proxy-url": f"socks5://127.0.0.1:{free_port()}"})
    )


def test_no_proxy_is_read_as_go_reads_it(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.test")
    monkeypatch.setenv("NO_PROXY", "*.inside.test,192.0.2.0/24")
    hosts = ("a.inside.test", "192.0.2.7", "outside.test")
    assert [transport._environment_proxy(f"https://{host}") for host in hosts] == [
        "",
        "",
        "http://proxy.test",
    ]


def test_in_cluster_is_the_fallback(plane, tmp_path, monkeypatch):
    assert "no kubeconfig" in failure("snapshot")
    (tmp_path / "token").write_text(TOKEN)
    (tmp_path / "ca.crt").write_bytes((plane.folder / "ca.crt").read_bytes())
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(plane.port)}
    assert reads_as(plane, env=env)["username"] == "reader"
    assert run("capture", env=env).stdout.startswith("---\n")


def test_a_kubeconfig_is_read_however_kubectl_takes_it(plane, config, tmp_path):
    flag, path = config({"token": TOKEN, "tokenFile": "missing"}), tmp_path / "config"
    settings = json.loads(path.read_text())
    for text in (json.dumps(settings, indent="\t"), f"---\n{yaml.safe_dump(settings)}---\n"):
        path.write_text(text)
        plane.kubectl(flag, "get", "nodes")
        assert reads_as(plane, flag)["username"] == "reader"
    assert "cannot read the tokenFile" in failure("snapshot", config({"tokenFile": "missing"}))


def test_an_https_proxy_is_trusted_by_the_clusters_authority(plane, config):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.folder / "server.crt", plane.folder / "server.key")
    with stub.serving(stub.Proxy, tls) as proxy:
        url = proxy.url.replace("http://", "https://me:p%40ss@")
        run("snapshot", config({"token": TOKEN}, **{"proxy-url": url}))
    assert proxy.requests == [f"127.0.0.1:{plane.port}"]


def test_a_plugin_is_told_of_compression_and_must_answer_in_the_version_asked(config, tmp_path):
    body = (
        "assert json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['cluster']"
        "['disable-compression']\n"
        f"print(json.dumps({{'apiVersion': sys.argv[1], 'status': {{'token': {TOKEN!r}}}}}))"
    )

    def answering(version):
        arguments = [f"client.authentication.k8s.io/{version}"]
        user = plugin(tmp_path, body, args=arguments, provideClusterInfo=True)
        return config(user, **{"disable-compression": True})

    run("snapshot", answering("v1"))
    assert "does not answer in" in failure("snapshot", answering("v1beta1"))


@pytest.mark.parametrize(
    ("policy", "allowed", "may_run"),
    [
        (None, None, True),
        ("AllowAll", None, True),
        ("DenyAll", None, False),
        ("denyall", None, False),
        ("Allowlist", [{"command": "other"}], False),
        ("Allowlist", [{"command": "plugin"}], True),
        ("Allowlist", [{"name": "plugin"}], True),
        (None, [{"command": "other"}], False),
    ],
)
def test_kuberc_decides_whether_a_plugin_runs(policy, allowed, may_run, config, tmp_path):
    flag = config(plugin(tmp_path, f"open('ran', 'w')\n{answer(token=TOKEN)}"))
    rules = {"credentialPluginPolicy": policy, "credentialPluginAllowlist": allowed}
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube" / "kuberc").write_text(yaml.safe_dump({"kind": "Preference", **rules}))
    env = {"HOME": str(tmp_path), "KUBERC": None, "PATH": str(tmp_path)}
    result = run("snapshot", flag, env=env, code=0 if may_run else 1)
    assert (tmp_path / "ran").exists() == may_run == ("kuberc" not in result.stderr)
    run("snapshot", flag, env=env | {"KUBERC": "off"})


def test_losing_the_one_borrowed_function_is_a_clear_error(config, monkeypatch):
    monkeypatch.delattr("kubernetes.client.rest.should_bypass_proxies")
    env = {"HTTPS_PROXY": f"http://127.0.0.1:{free_port()}", "NO_PROXY": "other.test"}
    said = failure("snapshot", config({"token": TOKEN}, server="https://api.test"), env=env)
    assert "cannot tell what NO_PROXY exempts" in said
