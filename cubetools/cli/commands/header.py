import click

import cubetools


@click.command("header")
@click.option("-o", "--output", metavar="FILE", help="Write it to this file.")
def command(output: str | None) -> None:
    """Print the C and C++ header that tags task depths."""
    text = cubetools.header(output)
    if output is None:
        click.echo(text, nl=False)
