"""Finds the cases, runs the chosen ones, and exits with 1 on a miss that is not known."""

import compileall
import pkgutil
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import click

import cubetools
from benchmarks import cases
from benchmarks.case import Case, Scratch
from benchmarks.measure import Timing, measure
from benchmarks.verdicts import fails, summary_table, timings_table, verdicts


def all_cases() -> dict[str, Callable[[Scratch], Case]]:
    found = {}
    for module in pkgutil.iter_modules(cases.__path__):
        found |= import_module(f"{cases.__name__}.{module.name}").CASES
    return found


def run_case(name: str, case: Case, repeats: int) -> list[Timing]:
    click.echo(f"## {name}: {case.about}\n")
    peers = [peer for peer in case.peers if peer.is_installed]
    timings = measure([*case.ours, *peers], repeats)
    lines = [f"{peer.name} is not installed" for peer in case.peers if peer not in peers]
    lines += [f"{each.program.name} failed, {each.failure}" for each in timings if each.failure]
    lines += [f"{each.ours.program.name}, {each}" for each in verdicts(name, case, timings)]
    click.echo("\n".join([timings_table(timings), "", *(f"- {line}" for line in lines), ""]))
    return timings


@click.command()
@click.argument("names", nargs=-1)
@click.option("--list", "only_list", is_flag=True, help="Print the names of the cases.")
@click.option(
    "--scale",
    type=click.FloatRange(min=0, min_open=True),
    default=1.0,
    help="Multiply the size of the inputs. The targets are set for 1.",
)
@click.option("--repeats", type=click.IntRange(min=1), default=3, help="The fastest one counts.")
@click.option(
    "--scratch",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path(__file__).parents[1] / "build" / "benchmarks",
    envvar="CUBETOOLS_SCRATCH",
    show_envvar=True,
    help="Where the inputs are kept between runs. By default, in build/benchmarks.",
)
def main(
    names: tuple[str, ...], only_list: bool, scale: float, repeats: int, scratch: Path
) -> None:
    """Times cubetools and its installed peers on the cases whose names begin with NAMES."""
    known = all_cases()
    for start in names:
        if not any(name.startswith(start) for name in known):
            raise click.UsageError(f"No case begins with {start!r}. There are: {', '.join(known)}.")
    chosen = [name for name in known if name.startswith(names or "")]
    if only_list:
        click.echo("\n".join(chosen))
        return
    # An installed package has its bytecode, as the peers do.
    compileall.compile_dir(Path(cubetools.__file__).parent, quiet=2)
    inputs = Scratch(scratch.absolute() / f"scale-{scale:g}", scale)
    results = []
    for name in chosen:
        case = known[name](inputs)
        results.append((name, case, run_case(name, case, repeats)))
    click.echo(f"## Summary\n\n{summary_table(results)}")
    if failed := [name for name, case, timings in results if fails(name, case, timings)]:
        sys.exit(f"Failed, or missed a target that is no known miss: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
