"""The command for an incident."""

from typing import Any

import click

from ghostgpu.cli import console, options
from ghostgpu.cli.origin import Origin, check_stdin

_EXIT_CODES = {"clear": 0, "stuck": 1, "undecided": 2}


@click.command()
@click.argument("files", nargs=-1, type=options.FILE, metavar="[FILE]...")
@options.workload_files
@click.option("-n", "--namespace", metavar="NAME", help="Answer only for this namespace.")
@click.option(
    "--only",
    multiple=True,
    metavar="KIND/NAME",
    help="Answer only for this workload or pod. Repeatable.",
)
@options.formats("table", "json", "markdown", "html")
@click.option(
    "--exit-code", is_flag=True, help="Exit 1 if anything is stuck; 2 if undecided, or on trouble."
)
@click.option("--verify", is_flag=True, help="Try each fix on a copy, as `replay` would.")
@options.programs
@options.keep
@options.naming
@options.cluster
@options.verbose
def why(
    workload_files: tuple[str, ...],
    namespace: str | None,
    only: tuple[str, ...],
    format: str,
    exit_code: bool,
    verify: bool,
    binaries: tuple[str, ...],
    scheduler_config: tuple[str, ...],
    keep: tuple[str, ...],
    real_names: bool,
    **rest: Any,
) -> None:
    """Name the cause of each stuck GPU workload, and what would fix it.

    FILE is a snapshot, a dump or a paste, or - for standard input. With no FILE it reads the
    cluster, and leaves no file behind.

    \b
      ghostgpu why --private
    """
    from ghostgpu.render.reports import as_json, causes
    from ghostgpu.transform.causes.commands import cluster_flags
    from ghostgpu.transform.causes.explainer import Explainer
    from ghostgpu.transform.questions import case_of

    context = click.get_current_context()
    context.meta["has_verdict_code"] = exit_code
    origin = Origin.take(rest | {"usage": False, "workloads": True})
    check_stdin(*origin.files, *workload_files)
    snapshot = origin.read_case()
    fleet = case_of(snapshot, workload_files, keep, real_names=real_names, needs_nodes=False)
    flags = cluster_flags(origin.cluster, is_private=real_names)
    explainer = Explainer(fleet, real_names=real_names, flags=flags)
    result = explainer.why(namespace, only)
    if verify:
        from ghostgpu.replay import profiles, programs, session, verifying

        configs = profiles.read_configs(*scheduler_config)
        settings = session.Settings(programs.find_programs(*binaries), configs, False, real_names)
        with console.activity("Trying") as progress:
            verifying.verify(fleet, result, explainer.applied, settings, progress)
    result.findings = console.told(result.findings, is_private=real_names)
    if format == "html":
        from ghostgpu.render.reports import stuck_page

        is_private = fleet.is_private(real_names=real_names)
        console.emit([stuck_page.write(result, explainer.node_cards(), is_private=is_private)])
    else:
        write = {"table": causes.table, "markdown": causes.issue_comment, "json": as_json.write}
        console.emit([write[format](result)])
    context.exit(_EXIT_CODES[result.verdict] if exit_code else 0)
