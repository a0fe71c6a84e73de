import click


@click.command("header")
@click.option("-o", "--output", default="-", metavar="FILE", help="Write it to this file.")
def command(output: str) -> None:
    """Print the C and C++ header that tags task depths and sizes."""
    from cubetools.analysis.tasks.header.api import header

    header(output)
