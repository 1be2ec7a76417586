"""Turns a kubeconfig user into what a request carries."""

import base64
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.live.kubeconfig import AuthProvider, Cluster, Exec, User, pem
from ghostgpu.snapshot.live.kuberc import check_plugin_allowed

_PLUGIN_SECONDS = 300
_EXEC_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True, repr=False)
class Credential:
    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""
    expires: float = float("inf")


def obtain_credential(user: User, cluster: Cluster) -> Credential:
    certificate = pem(user.client_certificate_data, user.client_certificate, "client-certificate")
    key = pem(user.client_key_data, user.client_key, "client-key")
    if user.token_file and (not user.token or os.access(user.token_file, os.R_OK)):
        token = pem("", user.token_file, "tokenFile").decode(errors="replace")
        # Projected tokens rotate, so the file is read again each minute.
        return Credential(_bearer(token), certificate, key, time.time() + 60)
    if user.token:
        return Credential(_bearer(user.token), certificate, key)
    if user.username:
        pair = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
        return Credential(f"Basic {pair}", certificate, key)
    if user.auth_provider:
        return Credential(_bearer(_cached_token(user.auth_provider)), certificate, key)
    if user.exec and not certificate:
        return _run_plugin(user.exec, cluster)
    return Credential("", certificate, key)


def impersonation_headers(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    headers += [
        (f"Impersonate-Extra-{quote(key, safe='')}", value)
        for key, values in user.as_user_extra.items()
        for value in values
    ]
    if any(not value.isprintable() for _, value in headers):
        raise GhostgpuError("a name to impersonate holds a control character.", "Check --as.")
    # http.client sends header text as Latin-1, and the server reads UTF-8.
    return [(name, value.encode().decode("latin-1")) for name, value in headers if value]


def _bearer(token: str) -> str:
    if not re.fullmatch(r"[ -~]+", token.strip()):
        raise GhostgpuError(
            "the token is empty or holds characters that cannot be sent.",
            "Look for a line break inside it.",
        )
    return f"Bearer {token.strip()}"


def _cached_token(provider: AuthProvider) -> str:
    token = str(provider.config.get("id-token") or provider.config.get("access-token") or "")
    if not token or _provider_expiry(provider, token) < time.time():
        # Refreshing can rotate the refresh token, which would have to be written back.
        raise GhostgpuError(
            f'the token of auth-provider "{provider.name}" is missing or has expired, '
            "and ghostgpu never refreshes one.",
            "Run `kubectl get nodes` once, then try again.",
        )
    return token


def _provider_expiry(provider: AuthProvider, token: str) -> float:
    try:
        if "expiry" in provider.config:
            return datetime.fromisoformat(str(provider.config["expiry"])).timestamp()
        if "expires-on" in provider.config:
            return float(provider.config["expires-on"])
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==="))["exp"])
    except (ValueError, LookupError, TypeError):
        return float("inf")


def _run_plugin(plugin: Exec, cluster: Cluster) -> Credential:
    check_plugin_allowed(plugin.command)
    interactive = plugin.interactive_mode != "Never" and bool(sys.stdin and sys.stdin.isatty())
    name = f'the credential plugin "{plugin.command}"'
    retry = "Log in until `kubectl get nodes` works, then try again."
    if plugin.interactive_mode == "Always" and not interactive:
        raise GhostgpuError(f"{name} needs a terminal on standard input.", "Run from a terminal.")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = {str(pair.get("name")): str(pair.get("value", "")) for pair in plugin.env}
    try:
        finished = subprocess.run(
            [plugin.command, *map(str, plugin.args)],
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env=os.environ
            | environment
            | {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)},
            timeout=_PLUGIN_SECONDS,
            check=False,
        )
    except OSError as error:
        advice = plugin.install_hint or "Install it, or put it on PATH."
        raise GhostgpuError(f"cannot run {name}: {error.strerror}.", advice) from None
    except subprocess.TimeoutExpired:
        raise GhostgpuError(f"{name} gave no answer in {_PLUGIN_SECONDS} s.", retry) from None
    if finished.returncode:
        raise GhostgpuError(f"{name} failed with exit code {finished.returncode}.", retry)
    try:
        reply = json.loads(finished.stdout)
        if reply.get("apiVersion", plugin.api_version) != plugin.api_version:
            raise GhostgpuError(
                f"{name} does not answer in {plugin.api_version}, as the kubeconfig asks.",
                "Upgrade the plugin, or change its apiVersion in the kubeconfig.",
            )
        return _plugin_credential(reply["status"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise GhostgpuError(f"{name} printed no usable ExecCredential.", retry) from None


def _plugin_credential(status: dict[str, str]) -> Credential:
    token, expiry = status.get("token"), status.get("expirationTimestamp")
    certificate = status.get("clientCertificateData") if token else status["clientCertificateData"]
    return Credential(
        _bearer(token) if token else "",
        (certificate or "").encode(),
        status["clientKeyData"].encode() if certificate or not token else b"",
        datetime.fromisoformat(expiry).timestamp() if expiry else float("inf"),
    )


def _cluster_info(cluster: Cluster) -> dict[str, Any]:
    authority = pem(
        cluster.certificate_authority_data, cluster.certificate_authority, "certificate-authority"
    )
    extensions = {entry.get("name"): entry.get("extension") for entry in cluster.extensions}
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": extensions.get(_EXEC_EXTENSION),
    }
    return {key: value for key, value in info.items() if value}
