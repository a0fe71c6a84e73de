"""The entry point. It finds the commands, and turns errors into a message and an exit status."""

import io
import pkgutil
import signal
import sys
from importlib import import_module

import click

from cubetools import __version__
from cubetools.cli import commands
from cubetools.errors import CubetoolsError

_UNUSABLE_INPUT = 2
_INTERRUPTED = 128 + signal.SIGINT


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise click.exceptions.Exit(_INTERRUPTED) from None
        except CubetoolsError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename or 'standard output'}: {error.strerror or error}."
        from cubetools.reporters.cells import printable

        click.echo(f"error: {printable(message)}", err=True)
        raise click.exceptions.Exit(_UNUSABLE_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cubetools")
def cli() -> None:
    """Answers, with their evidence, from Score-P profiles and traces."""


def main() -> None:
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        cli(prog_name="cubetools")
    except SystemExit as leaving:
        if leaving.code == _INTERRUPTED:
            # This waits for no thread, and tells a shell to leave its loop too.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        raise
