"""The option of the commands that read tables."""

import click


def _by_name(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    for pair in pairs:
        name, _equals, heading = (part.strip() for part in pair.partition("="))
        if not heading:
            raise click.BadParameter(f"{pair!r} is not like time=wall.")
        named.setdefault(name, []).append(heading)
    return named


column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    callback=_by_name,
    metavar="NAME=HEADING",
    help="Say what a table's column is, as in time=wall, series=compiler or ignore=host. "
    "May be repeated.",
)
