"""What --keep means for a file that was itself redacted with it, and what went amiss with it."""

from collections.abc import Sequence

from ghostgpu.snapshot.findings import Finding, note, warning
from ghostgpu.snapshot.format import Metadata
from ghostgpu.transform.cluster.objects import Cluster
from ghostgpu.transform.privacy.aliases import is_aliased
from ghostgpu.transform.privacy.cel import attributes_in
from ghostgpu.transform.privacy.globs import Globs

TOO_WIDE = note(
    "keep-everything",
    "--keep '*' leaves every label, taint and attribute in the file, so tenants, queues and racks "
    "are there by name. Keep only the names that a finding asks for, and read --review.",
)


def kept_for_selectors(source: Cluster) -> dict[str, str]:
    """What a redacted file kept by name and its selectors use. From its name here to the glob."""
    exact = [glob for glob in source.metadata.keep if not set(glob) & set("*?[")]
    if not (source.metadata.redacted and exact):
        return {}
    claims = source.claims_and_templates
    texts = {s.cel.expression for each in claims for part in each.choices for s in part.selectors}
    texts.update(text for each in source.classes for text in each.expressions)
    owners = {each.name for each in claims} | {each.name for each in source.classes}
    drivers = {piece.driver for piece in source.slices} if owners.intersection(exact) else ()
    kept = {glob: glob for glob in exact if glob in owners or glob in drivers}
    for domain, bare in {each for text in texts for each in attributes_in(text)}:
        for glob in exact:
            of, _, name = glob.rpartition("/")
            if name == bare and (of in ("", domain) or is_aliased(domain)):
                kept[f"{domain}/{bare}"] = glob
    return kept


def keep_findings(
    given: Sequence[str], tried: Globs, source: Metadata, repeated: set[str]
) -> list[Finding]:
    if source.redacted and set(given) - set(source.keep):
        message = (
            "The input is already redacted, so neither --keep nor --private can restore a name. "
            "Use the raw snapshot."
        )
        return [warning("keep-too-late", message)]
    if set(source.keep) - set(given) - repeated:
        message = "The input was redacted with --keep. Pass the same globs to leave those names."
        return [note("keep-not-repeated", message)]
    if (unused := len(tried.unmatched())) and not source.redacted:
        message = f"{unused} --keep glob(s) match no name. A glob matches a whole name: 'a.io/*'."
        return [note("keep-unmatched", message)]
    return []
