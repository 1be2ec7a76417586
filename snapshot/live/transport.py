"""The one connection to a cluster: TLS, proxies, and no method but GET."""

import ipaddress
import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client import Configuration, rest

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.live.credentials import Credential
from ghostgpu.snapshot.live.kubeconfig import Cluster, pem


class GetOnlyTransport:
    """The `kubernetes` package's connection pool, with every other method refused beneath it."""

    def __init__(self, server: str, cluster: Cluster, credential: Credential) -> None:
        configuration = Configuration(host=server)
        configuration.verify_ssl = not cluster.insecure_skip_tls_verify
        configuration.tls_server_name = cluster.tls_server_name or None
        configuration.no_proxy = ""
        _set_proxy(configuration, cluster.proxy_url or _environment_proxy(server))
        try:
            self._pool = rest.RESTClientObject(configuration).pool_manager
        except urllib3.exceptions.HTTPError:
            raise _bad_proxy() from None
        if server.startswith("https:"):
            self._pool.connection_pool_kw["ssl_context"] = _tls_context(cluster, credential)
        if cluster.insecure_skip_tls_verify:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        self._send = self._pool.urlopen
        self._pool.urlopen = self.request

    def request(self, method: str, url: str, **options: Any) -> urllib3.BaseHTTPResponse:
        if method != "GET":
            raise PermissionError(f"ghostgpu only reads from a cluster, and refuses {method}")
        response: urllib3.BaseHTTPResponse = self._send(
            "GET", url, **options | {"retries": False, "redirect": False}
        )
        return response


def is_loopback(server: str) -> bool:
    host = urlsplit(server).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _environment_proxy(server: str) -> str:
    """As Go reads the environment: never for loopback, and no ALL_PROXY."""

    def variable(name: str) -> str:
        return os.environ.get(name.upper()) or os.environ.get(name) or ""

    no_proxy = variable("no_proxy").replace("*.", ".")
    if is_loopback(server) or rest.should_bypass_proxies(server, no_proxy):
        return ""
    return variable(f"{urlsplit(server).scheme}_proxy")


def _set_proxy(configuration: Any, url: str) -> None:
    configuration.proxy = None
    if not url:
        return
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
    except ValueError:
        raise _bad_proxy() from None
    if parts.scheme.startswith("socks"):
        if not find_spec("socks"):
            raise GhostgpuError(
                "a SOCKS proxy needs the PySocks package.",
                "Run `pip install pysocks`, or use an HTTP proxy.",
            )
        # Go lets the proxy resolve names, which Python spells socks5h.
        configuration.proxy = url.replace("socks5://", "socks5h://", 1)
        return
    configuration.proxy = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=login)


def _bad_proxy() -> GhostgpuError:
    return GhostgpuError(
        "the proxy address is not an http, https or socks5 URL.",
        "Check proxy-url in the kubeconfig, and HTTPS_PROXY.",
    )


def _tls_context(cluster: Cluster, credential: Credential) -> ssl.SSLContext:
    authority = pem(
        cluster.certificate_authority_data, cluster.certificate_authority, "certificate-authority"
    )
    try:
        context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
        # Python 3.13 asks for extensions that older cluster certificates lack, and kubectl does
        # not. The chain and the host name are still verified.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if cluster.insecure_skip_tls_verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        if credential.certificate:
            with _briefly_as_file(credential.certificate + b"\n" + credential.key) as path:
                context.load_cert_chain(path, password=b"")
    except (ssl.SSLError, ValueError) as error:
        raise GhostgpuError(
            f"the kubeconfig's certificates or key cannot be loaded: {error}.",
            "Check that `kubectl get nodes` works with this context.",
        ) from None
    return context


@contextmanager
def _briefly_as_file(secret: bytes) -> Iterator[str]:
    """OpenSSL takes keys only by path. On Linux the path names memory, not disk."""
    if hasattr(os, "memfd_create") and Path("/proc/self/fd").is_dir():
        with os.fdopen(os.memfd_create("key"), "wb", buffering=0) as memory:
            memory.write(secret)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "key")
            path.write_bytes(secret)
            yield str(path)
