"""The `bench ui` command."""

import os
import socket
import sys
from typing import Annotated

import typer
from typer import Option

from consolibench.cli import options
from consolibench.cli.output.terminal import err
from consolibench.core.errors import UsageError, one_line
from consolibench.core.wording import counted

HOST = "127.0.0.1"
USUAL_PORT = 5000


def ui(
    out: options.Out = options.RUNS,
    port: Annotated[
        int | None,
        Option(min=1, max=65535, metavar="N", help="Default: 5000, or else a free one."),
    ] = None,
    add_all: Annotated[
        bool, Option("--add-all", help="Also add runs made with --no-track, or for another store.")
    ] = False,
) -> None:
    """Browse your runs in MLflow, on localhost."""
    from consolibench.core.workspace import Workspace
    from consolibench.execution.tracking import QUIET, Mirror
    from consolibench.records.store import RunStore

    mirror = Mirror(RunStore(Workspace.locate(out).out))
    if mirror.database and not mirror.store.paths():
        raise UsageError(f"There are no runs in {out}; make some with `bench run`, or pass --out.")
    if add_all:
        mirror.add_all()
    mirror.try_sync()
    if left_out := mirror.left_out():
        err.print(f"--add-all would add {counted(len(left_out), 'run')} not made for this store.")
    if mirror.uri.startswith(("http://", "https://", "databricks")):
        err.print(
            "Your runs are tracked by the server in MLFLOW_TRACKING_URI, which has its own page."
        )
        return
    port = port or _free_port()
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise UsageError(
            f"Cannot use port {port} ({one_line(error)}); choose another --port."
        ) from error
    typer.echo(f"http://{HOST}:{port}")
    err.print("MLflow takes a few seconds to start. Ctrl-C stops it.", style="dim")
    server = ["server", "--backend-store-uri", mirror.uri, "--host", HOST, "--port", str(port)]
    # Its background jobs serve features that we do not use, at the cost of several processes.
    environment = QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | dict(os.environ)
    arguments = [sys.executable, "-P", "-m", "mlflow", *server, "--workers", "1"]
    os.execve(sys.executable, arguments, environment)


def _free_port() -> int:
    """Return the usual port unless it is taken, as it is on macOS by AirPlay."""
    with socket.socket() as probe:  # without SO_REUSEADDR, with which macOS would share a port
        try:
            probe.bind((HOST, USUAL_PORT))
        except OSError:
            probe.bind((HOST, 0))
        return int(probe.getsockname()[1])
