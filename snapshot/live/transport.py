"""The one connection to a cluster: TLS, proxies, and no method but GET."""

import ipaddress
import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.live.credentials import Credential
from ghostgpu.snapshot.live.kubeconfig import Cluster, pem


class GetOnlyTransport:
    """Connections over which no other method can be sent."""

    def __init__(self, server: str, cluster: Cluster, credential: Credential) -> None:
        settings: dict[str, Any] = {}
        if server.startswith("https:"):
            settings["ssl_context"] = _tls_context(cluster, credential)
            settings["server_hostname"] = cluster.tls_server_name or None
        if cluster.insecure_skip_tls_verify:
            settings["cert_reqs"] = ssl.CERT_NONE
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        proxy = cluster.proxy_url or _environment_proxy(server)
        if proxy.startswith("https:"):
            # Go greets such a proxy with the cluster's own TLS settings.
            settings["proxy_ssl_context"] = _tls_context(cluster, credential)
        connections = _through(proxy, settings) if proxy else urllib3.PoolManager(**settings)
        self._get = partial(connections.urlopen, "GET", retries=False, redirect=False)

    def request(self, method: str, url: str, **options: Any) -> urllib3.BaseHTTPResponse:
        if method != "GET":
            raise PermissionError(f"ghostgpu only reads from a cluster, and refuses {method}")
        return self._get(url, **options)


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

    proxy = variable(f"{urlsplit(server).scheme}_proxy")
    if not proxy or is_loopback(server) or _is_exempt(server, variable("no_proxy")):
        return ""
    return proxy


def _is_exempt(server: str, no_proxy: str) -> bool:
    if not no_proxy:
        return False
    try:
        # The one undocumented part of the `kubernetes` package that is used.
        from kubernetes.client.rest import should_bypass_proxies
    except ImportError:
        raise GhostgpuError(
            "this release of the kubernetes package cannot tell what NO_PROXY exempts.",
            "Install kubernetes 37, or unset NO_PROXY and set HTTPS_PROXY only if it applies.",
        ) from None
    return bool(should_bypass_proxies(server, no_proxy.replace("*.", ".")))


def _through(proxy: str, settings: dict[str, Any]) -> urllib3.PoolManager:
    try:
        parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        if parts.scheme.startswith("socks"):
            return _through_socks(proxy, settings)
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        return urllib3.ProxyManager(
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
            proxy_headers=urllib3.make_headers(proxy_basic_auth=login if parts.username else None),
            **settings,
        )
    except (ValueError, urllib3.exceptions.HTTPError):
        raise _bad_proxy() from None


def _through_socks(proxy: str, settings: dict[str, Any]) -> urllib3.PoolManager:
    if not find_spec("socks"):
        raise GhostgpuError(
            "a SOCKS proxy needs the PySocks package.",
            "Run `pip install pysocks`, or use an HTTP proxy.",
        )
    from urllib3.contrib.socks import SOCKSProxyManager

    # Go lets the proxy resolve names, which Python spells socks5h.
    return SOCKSProxyManager(proxy.replace("socks5://", "socks5h://", 1), **settings)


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
