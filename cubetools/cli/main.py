"""The entry point. It finds the commands, and turns errors into a message and an exit status."""

import io
import pkgutil
import signal
import sys
from contextlib import suppress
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
        except (CubetoolsError, OSError) as error:
            _complain(error)
            raise click.exceptions.Exit(_UNUSABLE_INPUT) from None


def _complain(error: Exception) -> None:
    from cubetools.reporters.cells import printable

    message = str(error)
    if isinstance(error, OSError):
        message = f"{error.filename or 'standard output'}: {error.strerror or error}."
    # Standard error may be on the full disk too.
    with suppress(OSError):
        click.echo(f"error: {printable(message)}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="cubetools")
def cli() -> None:
    """Answers, with their evidence, from Score-P profiles and traces."""


def main() -> None:
    stopped_by = signal.SIGINT

    def stop(*_: object) -> None:
        """A batch system's time limit removes half-written output, as Ctrl-C does."""
        nonlocal stopped_by
        stopped_by = signal.SIGTERM
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, stop)
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        cli(prog_name="cubetools")
    except OSError as error:
        _complain(error)
        sys.exit(_UNUSABLE_INPUT)
    except SystemExit as leaving:
        if leaving.code == _INTERRUPTED:
            # This waits for no thread, and tells a shell to leave its loop too.
            signal.signal(stopped_by, signal.SIG_DFL)
            signal.raise_signal(stopped_by)
        raise
