"""What becomes of a claim's requests, whose selectors may have to be left out."""

from ghostgpu.snapshot.model.dra import Claim, DeviceSelector, Request
from ghostgpu.snapshot.quantity import parse_quantity
from ghostgpu.transform.privacy import cel, keep_list
from ghostgpu.transform.privacy.fleet_rules import class_expressions, class_name
from ghostgpu.transform.privacy.guard import rebuilt
from ghostgpu.transform.privacy.index import qualified
from ghostgpu.transform.privacy.policy import Policy
from ghostgpu.transform.privacy.selectors import tolerations


def request_name(name: str, policy: Policy) -> str:
    """That of a subrequest follows a slash."""
    return name and "/".join(policy.alias("request", part) for part in name.split("/"))


def redacted_requests(given: Claim, policy: Policy) -> tuple[list[Request], str]:
    """With what is `withheld`."""
    requests = _Requests(given.name in policy.keep, policy)
    safe = list(map(requests.redacted, given.requests))
    withheld = requests.needs | ({_as_glob(given.withheld)} if given.withheld else set())
    # Once it is allocated, a claim holds its devices whatever selected them.
    return safe, "" if given.allocated else "*" if len(withheld) > 1 else "".join(withheld)


def _as_glob(text: str) -> str:
    domain, bare = qualified("", text)
    is_attribute = domain in keep_list.rules("names.drivers") and bare in keep_list.attributes()
    return text if is_attribute or text in keep_list.rules("names.classes") else "*"


class _Requests:
    """`needs` collects the globs that would have let everything through."""

    def __init__(self, is_kept: bool, policy: Policy) -> None:
        self.needs: set[str] = set()
        self._is_kept = is_kept
        self._policy = policy

    def redacted(self, given: Request) -> Request:
        policy, wanted = self._policy, given.capacity
        of_class = policy.index.classes.get(given.device_class_name)
        if of_class and policy.once(class_expressions, of_class) is None:
            self.needs.add(_as_glob(of_class.name))
        derived = [
            rebuilt(each, name=each.name, expression=each.expression)
            for each in given.derived_attributes
        ]
        if derived and not self._is_kept:
            # They are computed from private values, and aliases would compute something else.
            self.needs.add("*")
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
        try:
            safe = text if self._is_kept else self._policy.once(cel.rewritten, text, str)
        except cel.Unsafe as unsafe:
            self.needs.add(unsafe.keep)
            return None
        return rebuilt(given, cel=rebuilt(given.cel, expression=safe))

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
