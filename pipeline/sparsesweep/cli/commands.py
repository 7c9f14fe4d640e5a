"""The command line. The library loads on first use, so that `--help` is quick."""

import atexit
import gc
import io
import shlex
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import sparsesweep as ss
from sparsesweep import cli, sweep
from sparsesweep.core.garbage import few_collections
from sweepstore.output import Status

app = typer.Typer(
    help="With what probability does sparse recovery succeed? Sweep it, and keep every result.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

FEW_SETTINGS = 12  # so many are listed even beside their crossings
STORE_HELP = "A folder or an s3:// URL."
Workflow = Annotated[str, Argument(help="A workflow file, or a name from `list`.")]
Store = Annotated[str, Argument(help=STORE_HELP)]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override an entry, as in trials=8 or k=10,20."),
]
Workers = Annotated[int | None, Option(min=1, help="Workers; by default one for each core.")]
AcceptChangedCode = Annotated[
    bool, Option("--accept-changed-code", help="Go on although your experiment's code changed.")
]
OwnExperiment = Annotated[
    str | None, Option(metavar="FILE.py:FUNCTION", help="For your own experiment.")
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sparsesweep {ss.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None: ...


@app.command()
def run(
    workflow: Workflow,
    store: Annotated[str, Option(metavar="URL", help=STORE_HELP)],
    assignments: Assignments = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler's address or file.")
    ] = None,
    detach: Annotated[bool, Option("--detach", help="Leave the run with the scheduler.")] = False,
    figures: Annotated[bool, Option(help="Summarise and draw the results afterwards.")] = True,
    accept_changed_code: AcceptChangedCode = False,
    reuse: Annotated[
        str | None, Option(metavar="URL", help="Take matching cells from this store.")
    ] = None,
    redo: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Compute these cells again, or `all`.")
    ] = None,
) -> None:
    """Run a workflow, or whatever of it the store still lacks."""
    again = sweep.parse_assignments([part for part in redo if part != "all"]) if redo else None
    if again is not None and len(again) < len(set(redo or ())) and redo != ["all"]:
        raise ValueError("Give --redo all alone, or each parameter once, as in --redo k=10,20.")
    options = sweep.RunOptions(
        None, workers, scheduler, detach, accept_changed_code, redo=again, reuse=reuse
    )
    try:
        done = sweep.fill_store(
            workflow, store, sweep.parse_assignments(assignments or []), options
        )
    except KeyboardInterrupt as stop:
        print("Stopped.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        raise typer.Exit(130) from None
    counts = done.found.counts
    if detach and counts[Status.PENDING] + counts[Status.ERROR]:
        print(f"Detached. Follow it with: sparsesweep status {shlex.quote(store)} --watch")
        print(f"Stop it with: sparsesweep cancel {shlex.quote(store)}")
        return
    try:
        if figures and counts[Status.DONE]:
            _present(store, done.workflow.experiment)
    finally:
        if counts[Status.ERROR]:
            print(sweep.describe_errors(store, counts[Status.ERROR]), file=sys.stderr)
    raise typer.Exit(1 if counts[Status.ERROR] else 0)


@app.command()
def merge(
    stores: Annotated[list[str], Argument(help="Stores of one experiment. They stay untouched.")],
    into: Annotated[str, Option(metavar="URL", help="The new store.")],
) -> None:
    """Copy the cells of several stores into a new one."""
    sweep.merge_stores(stores, into)
    print(sweep.store_status(into))


@app.command("list")
def list_workflows() -> None:
    """List the shipped workflows."""
    workflows = sweep.shipped_workflows()
    width = max(map(len, workflows), default=0)
    for name, path in workflows.items():
        first_line = path.read_text(encoding="utf-8").partition("\n")[0]
        print(f"{name:<{width}}  {first_line.lstrip('# ')}")


@app.command()
def show(workflow: Workflow) -> None:
    """Print a workflow and its experiment's parameters; save the output to start your own."""
    print(sweep.annotated_workflow(workflow))


@app.command()
def plan(
    workflow: Workflow,
    store: Annotated[str | None, Option(metavar="URL", help="Leave out what it holds.")] = None,
    assignments: Assignments = None,
    workers: Workers = None,
    accept_changed_code: AcceptChangedCode = False,
) -> None:
    """Estimate a run's cells, store size, memory and time, writing nothing."""
    with sweep.Display(shown=True).waiting(
        "Timing a few cells (the first time, kernels compile too)"
    ):
        estimate = ss.plan(
            workflow,
            store,
            overrides=sweep.parse_assignments(assignments or []),
            workers=workers,
            accept_changed_code=accept_changed_code,
        )
    print(estimate)


@app.command()
def status(
    store: Store,
    watch: Annotated[bool, Option("--watch", help="Follow the run until it ends.")] = False,
    errors: Annotated[bool, Option("--errors", help="List every error.")] = False,
) -> None:
    """Verify a store and count its cells."""
    shown = None
    while True:
        started = time.monotonic()
        found = sweep.store_status(store)
        if not (watch and found.running):
            break
        if found.tally != shown:
            print(shown := found.tally, flush=True)
        time.sleep(max(1, 4 * (time.monotonic() - started)))
    print(found)
    if count := found.counts[Status.ERROR]:
        print(sweep.describe_errors(store, count, shown=count if errors else 5))
    raise typer.Exit(1 if watch and count + found.counts[Status.PENDING] else 0)


@app.command()
def cancel(store: Store) -> None:
    """Stop the runs on a store. Finished cells are kept."""
    stopped = sweep.cancel_runs(store)
    print("Cancelled. Running again resumes." if stopped else "Nothing is running on this store.")


@app.command()
def report(
    store: Store,
    out: Annotated[Path | None, Option(help="By default a folder beside the store.")] = None,
    experiment: OwnExperiment = None,
) -> None:
    """Write figures (PNG and PDF) and one self-contained HTML page."""
    results = ss.analysis.as_dataset(store)
    print(*ss.report(results, out or _beside(store, "report"), experiment=experiment), sep="\n")
    if results.attrs.get("defines_success") and not (experiment or results.attrs.get("built_in")):
        hint = "A store holds no code: for your success and figures, add --experiment FILE.py."
        print(hint, file=sys.stderr)


@app.command()
def export(
    store: Store,
    file: Annotated[Path, Argument(help="A .csv, .nc (netCDF) or .tex file.")],
    experiment: OwnExperiment = None,
) -> None:
    """Write a store's cells to a CSV or netCDF file, or its probabilities to a LaTeX table."""
    ss.export(store, file, experiment=experiment)
    print(file)


@app.command()
def replay(
    store: Store,
    cell: Annotated[list[str] | None, Argument(help="Such as k=50 alpha=2 trial=3.")] = None,
    out: Annotated[Path | None, Option(help="Save the instance and the answer (.npz).")] = None,
    experiment: OwnExperiment = None,
) -> None:
    """Draw and solve one stored cell again, here."""
    result = ss.replay(store, experiment, **sweep.parse_assignments(cell or []))
    print(result)
    if out:
        result.save(out)
        print(f"Saved in {out}")
    if result.error:
        traceback.print_exception(result.error)
    raise typer.Exit(1 if result.error or result.differences else 0)


@app.command()
def certify(
    matrix: Annotated[str, Argument(help="A file that holds Φ; file.mat:A picks an array.")],
    signal: Annotated[str, Argument(help="A file that holds x⁰.")],
    alpha: Annotated[
        list[str] | None, Option(help="Repeat it, or use commas. By default 1, 2 and inf.")
    ] = None,
    nonnegative: Annotated[bool, Option("--nonnegative", help="x must be at least 0.")] = False,
    weights: Annotated[
        str | None, Option(help="A file with a weight for each entry, or group by sorted label.")
    ] = None,
    groups: Annotated[
        str | None, Option(help="The size of the groups, or a file with a label for each entry.")
    ] = None,
) -> None:
    """Print identifiability, the extended support and the safe noise level for each α."""
    alphas = [text.strip() for text in ",".join(alpha or ["1,2,inf"]).split(",")]
    text, complete = cli.certify_files(
        matrix,
        signal,
        alphas,
        nonnegative=nonnegative,
        weights=weights,
        groups=int(groups) if groups and groups.isdecimal() else groups,
    )
    print(text)
    raise typer.Exit(0 if complete else 1)


def _present(store: str, experiment: ss.Experiment) -> None:
    results = ss.analysis.as_dataset(store)
    crossings = ss.analysis.crossing_table(results, experiment=experiment)
    settings = ss.analysis.summary_table(results, experiment=experiment)

    def show(table: Any, rows: str) -> None:
        print(table.to_string(index=False, float_format="{:.4g}".format), flush=True)
        if table.attrs[rows] > len(table):
            print(
                f"({len(table)} of {table.attrs[rows]:,} {rows}; `report` and `export` give more)"
            )

    if crossings.empty or settings.attrs["settings"] <= FEW_SETTINGS:
        show(settings, "settings")
    if not crossings.empty:
        print(f"The {crossings.attrs['along']} at which P(success) passes 0.5, with 95% intervals:")
        show(crossings, "curves")
    if meaning := settings.attrs["success"]:
        print(f"Success: {meaning}")
    paths = ss.analysis.save_figures(results, _beside(store, "figures"), experiment=experiment)
    print("Figures:", *paths, sep="\n  ")


def _beside(store: str, suffix: str) -> Path:
    """`results/demo.zarr` gives `results/demo-figures`; a bucket gives a folder here."""
    path = Path(store.removeprefix("file://")).expanduser()
    path = Path(path.name) if "://" in store.removeprefix("file://") else path.absolute()
    return path.with_name(f"{path.name.removesuffix('.zarr')}-{suffix}")


def main() -> None:
    """Exit with 1 if cells are errors, 2 if the command failed, and 130 if it was stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as a batch system stops a job
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # what `show` prints is TOML, so UTF-8
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    atexit.register(gc.freeze)  # a last search for garbage would be much of a short run
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        with few_collections():
            app()
    except (ValueError, OSError, RuntimeError) as error:
        print(f"Error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        sys.exit(2)
