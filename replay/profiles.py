"""The user's `--scheduler-config`."""

from typing import Any

import yaml

from ghostgpu.snapshot.dumps.opening import Source, opened
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.model.pods import DEFAULT_SCHEDULER

_KIND = "KubeSchedulerConfiguration"
_ADVICE = f"Give the file that kube-scheduler takes as --config, with `kind: {_KIND}`."


def read_config(source: Source) -> dict[str, Any]:
    with opened(source) as file:
        try:
            config = yaml.safe_load(file)
        except yaml.YAMLError as error:
            raise GhostgpuError(f"it is not valid YAML: {error}", _ADVICE) from None
        if not isinstance(config, dict) or config.get("kind") != _KIND:
            raise GhostgpuError(f"it is not a {_KIND}.", _ADVICE)
    return config


def profile_names(config: dict[str, Any]) -> list[str]:
    """kube-scheduler itself refuses a config whose profiles are malformed."""
    profiles = config.get("profiles")
    names = [
        str(profile.get("schedulerName") or DEFAULT_SCHEDULER)
        for profile in (profiles if isinstance(profiles, list) else ())
        if isinstance(profile, dict)
    ]
    return names or [DEFAULT_SCHEDULER]
