"""The user's rule, in kubectl's preferences, on which credential plugins may run."""

import os
import shutil
from pathlib import Path

import msgspec

from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.live.settings_file import read_settings


class _Allowed(msgspec.Struct):
    """kubectl 1.35 calls it `name`, and later releases `command`."""

    command: str = ""
    name: str = ""


class _Preference(msgspec.Struct, rename="camel"):
    credential_plugin_policy: str | None = None
    credential_plugin_allowlist: list[_Allowed] | None = None


def check_plugin_allowed(command: str) -> None:
    given = os.environ.get("KUBERC")
    path = Path(given) if given else Path.home() / ".kube" / "kuberc"
    if given == "off" or os.environ.get("KUBECTL_KUBERC") == "false":
        return
    if not (given or path.exists()):
        return
    advice = f"Change credentialPluginPolicy in {path}, or use a context that needs no plugin."
    try:
        preference = msgspec.convert(read_settings(path, "kuberc", advice), _Preference)
    except msgspec.ValidationError as error:
        raise GhostgpuError(f"the kuberc {path} is malformed: {error}.", advice) from None
    policy, allowed = preference.credential_plugin_policy, preference.credential_plugin_allowlist
    if policy in (None, "", "AllowAll") and allowed is None:
        return
    names = [each.command or each.name for each in allowed or ()]
    if policy != "Allowlist" or _located(command) not in map(_located, names):
        raise GhostgpuError(f'your kuberc does not allow the plugin "{command}".', advice)


def _located(command: str) -> str:
    return shutil.which(command) or command
