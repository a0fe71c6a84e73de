"""The entry point. It finds the commands, and turns errors into a message and an exit status."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress

import click

from cubetools import __version__
from cubetools.commands import registry
from cubetools.errors import CubetoolsError
from cubetools.escapes import printable

_UNUSABLE_INPUT = 2
_INTERRUPTED = 128 + signal.SIGINT
_PIPE_CLOSED = 141  # 128 + SIGPIPE, which Windows does not define
# What terminals, batch systems and resource limits end a program with.
_STOPPING = ("SIGHUP", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(registry.COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return registry.command(cmd_name) if cmd_name in registry.COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise click.exceptions.Exit(_INTERRUPTED) from None
        except BrokenPipeError:
            raise click.exceptions.Exit(_PIPE_CLOSED) from None
        except (CubetoolsError, OSError) as error:
            _complain(error)
            raise click.exceptions.Exit(_UNUSABLE_INPUT) from None


def _complain(error: Exception) -> None:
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


def _is_stopping() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def main() -> None:
    stopped_by: int = signal.SIGINT

    def stop(number: int, _: object) -> None:
        """Removes half-written output, as Ctrl-C does."""
        nonlocal stopped_by
        # A hangup comes twice, from the shell and the kernel, and must not cut the removal short.
        if not _is_stopping():
            stopped_by = number
            raise KeyboardInterrupt

    for each in signal.Signals:
        # What the caller ignores, as nohup does a hangup, stays ignored.
        if each.name in _STOPPING and signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, stop)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Else NumPy's idle OpenBLAS threads spin for a tenth of a second, on the cores that we need.
    if "OPENBLAS_THREAD_TIMEOUT" not in os.environ:
        os.putenv("OPENBLAS_THREAD_TIMEOUT", "4")
    # Collecting every module's objects at exit takes up to a fifth of a short run.
    atexit.register(gc.freeze)
    try:
        cli(prog_name="cubetools")
    except OSError as error:
        _complain(error)
        sys.exit(_UNUSABLE_INPUT)
    except SystemExit as leaving:
        if leaving.code not in (_INTERRUPTED, _PIPE_CLOSED):
            raise
        if leaving.code == _PIPE_CLOSED:
            stopped_by = signal.SIGPIPE
    # The unpacked copy of a gzipped input goes when its profile is collected.
    gc.collect()
    # This waits for no thread, and tells a shell to leave its loop too.
    signal.signal(stopped_by, signal.SIG_DFL)
    signal.raise_signal(stopped_by)
    sys.exit(128 + stopped_by)  # A container's first process is not ended by a signal.
