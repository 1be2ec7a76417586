"""The commands that answer questions about a fleet."""

from typing import Any

import click

from ghostgpu.cli import console, options


@click.command()
@click.argument("file", type=options.FILE)
@options.formats("table", "json", "markdown", "html")
@click.option("--explain", metavar="POOL", help="Show the evidence behind each figure of a pool.")
@options.naming
@options.inference
def inspect(file: str, format: str, explain: str | None, real_names: bool, **rest: Any) -> None:
    """Show what each node really has, what is free, and what needs attention.

    \b
      ghostgpu inspect snapshot.parquet --format html > fleet.html
    """
    from ghostgpu.render import report
    from ghostgpu.snapshot.dumps.reading import read_case, read_snapshot
    from ghostgpu.transform import load_fleet

    snapshot = read_case(file) if format == "html" else read_snapshot(file)
    fleet = load_fleet(snapshot, real_names=real_names, **rest)
    if real_names and snapshot.metadata.redacted:
        console.say(
            "The input is redacted, so --real-names shows aliases. Its --map translates them."
        )
    console.emit([report(fleet, format, real_names=real_names, explain=explain)])


@click.command()
@click.argument("file", type=options.FILE)
@click.argument("sql")
@options.formats("table", "json", "csv")
@options.naming
@options.inference
def query(file: str, sql: str, format: str, real_names: bool, **rest: Any) -> None:
    """Run SQL over a fleet.

    The views are nodes, pools, cards, devices, units, pods, queues and findings.

    \b
      ghostgpu query snapshot.parquet 'select product, count(*) from cards group by product'
    """
    from ghostgpu.render.reports import rows
    from ghostgpu.snapshot import read_snapshot
    from ghostgpu.transform import load_fleet, query
    from ghostgpu.transform.inference.views import names_something_aliased

    fleet = load_fleet(read_snapshot(file), real_names=real_names, **rest)
    console.emit([rows.write(*query(fleet, sql, real_names=real_names), format)])
    if names_something_aliased(fleet, sql, real_names=real_names):
        console.say("The query names something that is aliased here. Add --private to see it.")


@click.command()
@click.argument("a", type=options.FILE)
@click.argument("b", type=options.FILE)
@options.formats("table", "json")
@click.option("--by-node", is_flag=True, help="Say what became of each node of two raw snapshots.")
@click.option(
    "--ignore",
    multiple=True,
    metavar="GLOB",
    help="Leave out the labels, taints, resources and attributes that match. Repeatable.",
)
@options.keep
@options.naming
@options.all_nodes
def diff(a: str, b: str, format: str, **rest: Any) -> None:
    """Show what differs between two snapshots, for a scheduler.

    The exit code is 0 if nothing differs, 1 if something does, and 2 on trouble.

    \b
      ghostgpu diff before.parquet after.parquet
    """
    from ghostgpu.render.reports import as_json, differences
    from ghostgpu.snapshot import read_snapshot
    from ghostgpu.transform import diff

    if a == b == "-":
        raise click.UsageError("Only one of A and B can be standard input.")
    comparison = diff(read_snapshot(a), read_snapshot(b), **rest)
    console.say_findings(comparison.findings)
    write = as_json.write if format == "json" else differences.write
    console.emit([write(comparison)])
    if comparison.nodes and not rest["real_names"]:
        console.say("These node names are aliases. --private shows the real ones.")
    click.get_current_context().exit(0 if comparison.same else 1)
