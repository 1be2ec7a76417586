"""The commands that say whether a pod can be scheduled."""

from contextlib import ExitStack

import click

from ghostgpu.cli import console, options
from ghostgpu.cli.origin import check_stdin
from ghostgpu.cli.twins import hold_until_interrupted

_EXIT_CODES = {"safe": 0, "displaces": 1, "blocked": 1, "undecided": 2, None: 2}


@click.command()
@click.argument("file", type=options.FILE)
@options.workload_files
@click.option(
    "--gpus",
    type=click.IntRange(1, 10**6),
    metavar="N",
    help="Ask about a pod that wants N cards, and tolerates only the taint of their resource.",
)
@click.option("--product", metavar="TEXT", help="With --gpus, only cards whose product has TEXT.")
@click.option(
    "--require",
    type=click.IntRange(1),
    metavar="N",
    help="Exit 1 unless N of each pod surely fit, within one value of --within; 2 on trouble.",
)
@click.option("--within", metavar="LABEL", help="Also count copies for each value of a node label.")
@options.formats("table", "json")
@options.keep
@options.naming
def fit(
    file: str,
    workload_files: tuple[str, ...],
    gpus: int | None,
    product: str | None,
    require: int | None,
    within: str | None,
    format: str,
    keep: tuple[str, ...],
    real_names: bool,
) -> None:
    """Count how many of a pod would fit, and say what stops the rest.

    It needs no other program. It asks about a case's Pending pods, or about those of -f or --gpus.

    \b
      ghostgpu fit snapshot.parquet --gpus 4 --within nvidia.com/gpu.clique
    """
    from ghostgpu.render.reports import as_json, fits
    from ghostgpu.transform import fit

    context = click.get_current_context()
    context.meta["has_verdict_code"] = bool(require)
    check_stdin(file, *workload_files)
    result = fit(
        file,
        workload_files,
        gpus=gpus,
        product=product,
        within=within,
        keep=keep,
        real_names=real_names,
    )
    result.findings = console.told(result.findings, is_private=real_names)
    console.emit([as_json.write(result) if format == "json" else fits.write(result)])
    if require and not all(pod.has_room_for(require, within) for pod in result.pods):
        context.exit(1)


@click.command()
@click.argument("file", type=options.FILE)
@options.workload_files
@options.formats("table", "json")
@options.programs
@options.changes
@click.option("--hold", is_flag=True, help="Go on as `up` does, with the names of this report.")
@click.option("--strict", is_flag=True, help="Exit 1 on any warning, or any verdict that differs.")
@click.option(
    "--exit-code",
    is_flag=True,
    help="Exit 1 if the changes take any workload's place; 2 if that is undecided, or on trouble.",
)
@options.keep
@options.naming
def replay(
    file: str,
    workload_files: tuple[str, ...],
    format: str,
    binaries: tuple[str, ...],
    scheduler_config: tuple[str, ...],
    hold: bool,
    strict: bool,
    exit_code: bool,
    keep: tuple[str, ...],
    real_names: bool,
    **changes: tuple[str, ...],
) -> None:
    """Ask the real scheduler and queues about a case's Pending pods, or about those of -f.

    It starts its own control plane on loopback, and meets no other cluster. With changes, it
    says what would start, move, be preempted or be left with no place.

    \b
      ghostgpu replay case.zip
    """
    from ghostgpu.render.reports import as_json
    from ghostgpu.replay import report
    from ghostgpu.replay.changes import plan_of
    from ghostgpu.replay.comparing import with_baseline
    from ghostgpu.replay.profiles import read_configs
    from ghostgpu.replay.programs import find_programs
    from ghostgpu.replay.session import Settings
    from ghostgpu.replay.stage import replayed
    from ghostgpu.replay.twin import running
    from ghostgpu.transform.questions import case_of

    context = click.get_current_context()
    context.meta["has_verdict_code"] = exit_code
    if exit_code and (hold or not any(changes.values())):
        raise click.UsageError("--exit-code judges changes, such as --drain, and not with --hold.")
    check_stdin(file, *workload_files, *changes["apply"])
    fleet = case_of(file, workload_files, keep, real_names=real_names, applied=changes["apply"])
    plan = plan_of(fleet, changes, is_held=hold)
    configs = read_configs(*scheduler_config)
    settings = Settings(find_programs(*binaries), configs, real_names=real_names)
    with ExitStack() as stack:
        with console.activity("Loading") as progress:
            twin = stack.enter_context(running(fleet, plan, settings, progress)) if hold else None
            result = (
                with_baseline(twin.replay, twin.session, fleet, settings, progress)
                if twin
                else replayed(fleet, plan, settings, progress)
            )
        result.findings = console.told(result.findings, is_private=real_names)
        console.emit([as_json.write(result) if format == "json" else report.write(result)])
        if strict:
            console.fail_on_warnings(result.findings)
        if twin:
            hold_until_interrupted(twin)
    if exit_code:
        context.exit(_EXIT_CODES[result.verdict])
