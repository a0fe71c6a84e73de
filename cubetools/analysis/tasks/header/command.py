import click

import cubetools


@click.command("header")
@click.option("-o", "--output", default="-", metavar="FILE", help="Write it to this file.")
def command(output: str) -> None:
    """Print the C and C++ header that tags task depths."""
    cubetools.header(output)
