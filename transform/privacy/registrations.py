"""The node annotations from which HAMi and Volcano schedule, rebuilt with their UUIDs aliased."""

import json
from typing import Any

from ghostgpu.transform.privacy.policy import Policy

_FIELDS = {
    "id": "identity",
    "count": "int",
    "devmem": "int",
    "devcore": "int",
    "type": "hardware_name",
    "numa": "int",
    "health": "bool",
    "index": "int",
    "mode": "vgpu_mode",
    "devicevendor": "vendor",
}


def redact_registration(text: str, policy: Policy) -> str | None:
    if not text.lstrip().startswith("["):
        # Volcano's records have fewer columns than HAMi's, so a column goes by its look.
        records = [record.split(",") for record in text.split(":") if record.strip()]
        if any(len(record) < 5 for record in records):
            policy.malformed()
            return None
        return "".join(_columns(record, policy) + ":" for record in records)
    try:
        entries = [dict(entry) for entry in json.loads(text)]
    except (ValueError, TypeError, RecursionError):
        policy.malformed()
        return None
    return json.dumps([_entry(entry, policy) for entry in entries], separators=(",", ":"))


def _columns(record: list[str], policy: Policy) -> str:
    rest = (policy.value("registration_field", column) for column in record[1:])
    return ",".join([policy.value("identity", record[0]), *rest])


def _entry(entry: dict[str, Any], policy: Policy) -> dict[str, Any]:
    return {
        name: policy.value(form, value) if isinstance(value, str) else value
        for name, form in _FIELDS.items()
        if isinstance(value := entry.get(name), str | int)
    }
