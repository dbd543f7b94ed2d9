"""Prints the description of a task or a method, for `bench show`."""

from collections.abc import Iterator, Mapping

from consolibench.catalogue.cards import card_of
from consolibench.catalogue.requests import TASK_PREFIX, declarations, task_parameters
from consolibench.cli.output.terminal import new_table, out, print_facts
from consolibench.core.wording import counted
from consolibench.family.registry import load_family
from consolibench.family.task import Task
from consolibench.parsing.methods import MethodSpec
from consolibench.parsing.parameters import Parameter
from consolibench.records.entries import format_value


def print_task(task: Task) -> None:
    """Print a task's data, protocols, figures, citations and parameters."""
    from consolibench.family.figures import BY, SCORES  # it loads matplotlib

    _print_heading(f"{task.name}: {task.family} task, version {task.version}", task.description)
    protocols = (
        f"{name} ({counted(protocol.seeds, 'seed')})" for name, protocol in task.protocols.items()
    )
    print_facts(
        [
            *task.facts().items(),
            ("protocols", ", ".join(protocols)),
            *_own_settings(task),
            ("figures", ", ".join([SCORES, *load_family(task.family).plots(), f"{BY}PARAMETER"])),
            *(("cite", citation) for citation in task.citations),
        ]
    )
    _print_parameters(task_parameters(task), TASK_PREFIX)


def print_method(method: MethodSpec) -> None:
    """Print a method's declarations, source file, card and parameters."""
    declared = declarations(method, method.defaults)
    _print_heading(f"{method.name}: {method.family} method", method.description)
    facts = [*((k, format_value(v)) for k, v in declared.items()), ("source", method.path)]
    for name, value in card_of(method) or ():
        facts += [(name, value if isinstance(value, str) else ", ".join(value))] if value else []
    print_facts(facts)
    _print_parameters(method.parameters)


def _own_settings(task: Task) -> Iterator[tuple[str, str]]:
    """Yield a fact for each parameter that the standard protocol sets or sweeps by itself."""
    protocol = task.protocols.get("standard")
    if protocol is None:
        return
    owners = {"task": protocol.sweep, **protocol.settings}
    for value, settings in protocol.settings_at.items():
        owners |= {f"{method} at {value}": axes for method, axes in settings.items()}
    for owner, axes in owners.items():
        for name, values in axes.items():
            verb = "sweeps" if len(values) > 1 else "sets"
            yield verb, f"{owner}: {name}={','.join(map(format_value, values))}"


def _print_heading(title: str, description: str) -> None:
    out.print(title, style="bold cyan")
    for paragraph in description.split("\n\n"):
        out.print(" ".join(paragraph.split()), end="\n\n")


def _print_parameters(parameters: Mapping[str, Parameter], prefix: str = "") -> None:
    table = new_table("--set", "default", "accepts", "")
    for name, parameter in parameters.items():
        table.add_row(
            prefix + name, format_value(parameter.default), parameter.accepts, parameter.help
        )
    if parameters:
        out.print()
        out.print(table)
    out.print()
