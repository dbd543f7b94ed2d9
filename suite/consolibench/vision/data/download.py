"""Downloads a data set that the user has no copy of."""

import logging
from pathlib import Path

from consolibench.core.cache import build_once
from consolibench.core.errors import UsageError, one_line
from consolibench.core.workspace import Workspace
from consolibench.vision.data.formats import FORMATS, Split, decode_table
from consolibench.vision.data.local import SPLITS, find_copy
from consolibench.vision.task import Hub, Published

log = logging.getLogger(__name__)


def origin(source: Published) -> str | None:
    """Where a download would come from, if the task names anywhere."""
    if source.hub:
        return f"{source.hub.path} on the Hugging Face hub"
    return "NIST, through torchvision" if source.format == "emnist" else None


def download(source: Published, workspace: Workspace) -> dict[str, Split]:
    """Both splits, or an error that says how to supply the files by hand."""
    folder = workspace.data_dirs[0] / source.name if workspace.data_dirs else f"DIR/{source.name}"
    fix = f"put {FORMATS[source.format][0].wanted} in {folder}"
    if not workspace.data_dirs:
        fix += " and pass --data-dir DIR"
    if origin(source) is None:
        raise UsageError(f"Found no copy of {source.name}; {fix}.")
    log.info("Found no local copy of %s: downloading it from %s", source.name, origin(source))
    try:
        if source.hub:
            return _from_hub(source.hub)
        return _from_torchvision(source, workspace.entry("downloads", source.name))
    except Exception as error:  # both libraries pass on whatever their network layers raise
        raise UsageError(f"Could not download {source.name} ({one_line(error)}); {fix}.") from error


def _from_hub(hub: Hub) -> dict[str, Split]:
    import datasets

    splits = datasets.load_dataset(hub.path, hub.config)
    return {split: decode_table(splits[split].with_format("arrow")[:]) for split in SPLITS}


def _from_torchvision(source: Published, entry: Path) -> dict[str, Split]:
    from torchvision.datasets import EMNIST

    def fetch(root: Path) -> None:
        EMNIST(root, split="balanced", download=True)
        for path in (root / "EMNIST" / "raw").iterdir():
            if not path.name.startswith("emnist-balanced-"):
                path.unlink()  # the archive and its five other splits take over 2 GB

    build_once(entry, fetch)
    copy = find_copy(source.model_copy(update={"name": "emnist"}), [entry])
    if copy is None:
        raise FileNotFoundError("the archive lacks the Balanced split")
    return copy.read()
