"""The user's `--scheduler-config`."""

from typing import Any

import yaml

from ghostgpu.snapshot.dumps.opening import Source, opened
from ghostgpu.snapshot.errors import GhostgpuError
from ghostgpu.snapshot.model.groups import QUEUEING_PROGRAMS
from ghostgpu.snapshot.model.kueue_workloads import KUEUE
from ghostgpu.snapshot.model.pods import DEFAULT_SCHEDULER
from ghostgpu.transform.cluster.objects import HOSTNAME
from ghostgpu.transform.inference.fleet import Fleet

_KIND = "KubeSchedulerConfiguration"
_NAMED = {"schedulerName": "scheduler", "key": "key", "topologyKey": "key", "name": "resource"}
_KINDS = {_KIND: ("kube-scheduler",), "Configuration": (KUEUE.name,)}
_SCHEDULING = tuple(name for name, each in QUEUEING_PROGRAMS.items() if each.schedulers)
_ADVICE = (
    f"Give kube-scheduler's file with `kind: {_KIND}`, Kueue's with `kind: Configuration`, "
    "or Volcano's or KAI's with `actions`."
)


def read_configs(*sources: Source) -> dict[str, dict[str, Any]]:
    """By program. Volcano's and KAI's have the same form, so such a file is for either."""
    configs: dict[str, dict[str, Any]] = {}
    for source in sources:
        with opened(source) as file:
            try:
                config = yaml.safe_load(file)
            except yaml.YAMLError as error:
                cause = f"it is not valid YAML: {' '.join(str(error).split())}"
                raise GhostgpuError(cause, _ADVICE) from None
            given = config if isinstance(config, dict) else {}
            programs = _SCHEDULING if "actions" in given else _KINDS.get(str(given.get("kind")))
            if not programs:
                raise GhostgpuError(
                    f"it is not a {_KIND}, nor a queueing program's config.", _ADVICE
                )
        configs |= dict.fromkeys(programs, given)
    return configs


def profile_names(config: dict[str, Any]) -> list[str]:
    """kube-scheduler itself refuses a config whose profiles are malformed."""
    profiles = config.get("profiles")
    names = [
        str(profile.get("schedulerName") or DEFAULT_SCHEDULER)
        for profile in (profiles if isinstance(profiles, list) else ())
        if isinstance(profile, dict)
    ]
    return names or [DEFAULT_SCHEDULER]


def in_aliases(config: Any, fleet: Fleet) -> Any:
    """The config under the names that the twin has. A name that the case lacks stays as it is."""
    if isinstance(config, list):
        return [in_aliases(each, fleet) for each in config]
    if not isinstance(config, dict):
        return config

    def alias(kind: str, name: Any) -> Any:
        return fleet.aliases.of_kind(kind).get(name, name) if isinstance(name, str) else name

    def value(key: Any, given: Any) -> Any:
        if key in (HOSTNAME, "metadata.name"):
            return fleet.name_of(given, "node") if isinstance(given, str) else given
        is_kept = any(node.labels.get(key) == given for node in fleet.cluster.nodes)
        return given if is_kept else alias("value", given)

    renamed = {
        field: alias(_NAMED[field], each) if field in _NAMED else in_aliases(each, fleet)
        for field, each in config.items()
    }
    if isinstance(renamed.get("key"), str) and isinstance(config.get("values"), list):
        renamed["values"] = [value(renamed["key"], each) for each in config["values"]]
    if isinstance(ignored := config.get("ignoredResources"), list):
        renamed["ignoredResources"] = [alias("resource", each) for each in ignored]
    return renamed
