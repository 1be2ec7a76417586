"""What becomes of a claim's requests, whose selectors may have to be left out."""

from ghostgpu.snapshot.model.dra import (
    DeviceSelector,
    Request,
    ResourceClaim,
    ResourceClaimTemplate,
)
from ghostgpu.snapshot.quantity import parse_quantity
from ghostgpu.transform.privacy import cel, keep_list
from ghostgpu.transform.privacy.aliases import is_whole_alias
from ghostgpu.transform.privacy.fleet_rules import class_expressions, class_name
from ghostgpu.transform.privacy.guard import rebuilt
from ghostgpu.transform.privacy.policy import Policy
from ghostgpu.transform.privacy.selectors import tolerations


def request_name(name: str, policy: Policy) -> str:
    """That of a subrequest follows a slash."""
    return name and "/".join(policy.alias("request", part) for part in name.split("/"))


def redacted_requests(given: ResourceClaim, policy: Policy) -> tuple[list[Request], str]:
    """With what is `withheld`."""
    own = policy.named(
        "template" if isinstance(given, ResourceClaimTemplate) else "claim", given.name
    )
    requests = _Requests(own, given.name in policy.keep, policy)
    safe = list(map(requests.redacted, given.requests))
    earlier = {each if _is_safe_keep(each) else own for each in given.withheld.split()}
    # Once it is allocated, a claim holds its devices whatever selected them.
    return safe, "" if given.allocated else " ".join(sorted(requests.needs | earlier))


def _is_safe_keep(text: str) -> bool:
    public = keep_list.rules("names.drivers", "names.domains", "names.classes", "names.capacities")
    return all(
        part in public or part in keep_list.attributes() or is_whole_alias(part)
        for part in text.split("/")
    )


class _Requests:
    """`needs` collects the names for --keep that would have let everything through."""

    def __init__(self, own: str, is_kept: bool, policy: Policy) -> None:
        self.needs: set[str] = set()
        self._own = own
        self._is_kept = is_kept
        self._policy = policy

    def _rewritten(self, text: str, owner: str) -> str | None:
        try:
            return self._policy.once(cel.rewritten, text, str)
        except cel.Unsafe as unsafe:
            self.needs |= unsafe.keeps | ({owner} if unsafe.needs_owner else set())
            return None

    def redacted(self, given: Request) -> Request:
        policy, wanted = self._policy, given.capacity
        of_class = policy.index.classes.get(given.device_class_name)
        if of_class and policy.once(class_expressions, of_class) is None:
            for text in of_class.expressions:
                self._rewritten(text, class_name(of_class.name, policy))
        derived = [
            rebuilt(each, name=each.name, expression=each.expression)
            for each in given.derived_attributes
        ]
        if derived and not self._is_kept:
            # They are computed from private values, and aliases would compute something else.
            self.needs.add(self._own)
        return rebuilt(
            given,
            name=request_name(given.name, policy),
            exactly=given.exactly and self.redacted(given.exactly),
            first_available=list(map(self.redacted, given.first_available)),
            device_class_name=given.device_class_name
            and class_name(given.device_class_name, policy),
            selectors=list(filter(None, map(self._selector, given.selectors))),
            allocation_mode=policy.one_of(given.allocation_mode, ("ExactCount", "All")),
            count=given.count,
            admin_access=given.admin_access,
            tolerations=tolerations(given.tolerations, policy),
            capacity=wanted and rebuilt(wanted, requests=self._capacities(wanted.requests)),
            derived_attributes=derived if self._is_kept else [],
        )

    def _selector(self, given: DeviceSelector) -> DeviceSelector | None:
        text = given.cel.expression
        safe = text if self._is_kept else self._rewritten(text, self._own)
        return None if safe is None else rebuilt(given, cel=rebuilt(given.cel, expression=safe))

    def _capacities(self, requests: dict[str, str]) -> dict[str, str]:
        policy, safe = self._policy, {}
        for name, quantity in sorted(requests.items()):
            # A bare name belongs to whichever driver has the device.
            known = policy.index.capacities.values()
            driver = min((driver for driver, each in known if each == name), default="")
            if parse_quantity(quantity) is None:
                policy.malformed()
            else:
                safe[policy.capacity_name(driver, name)] = quantity
        return safe
