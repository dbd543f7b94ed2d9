"""Finds a pretrained model on the Hugging Face hub or in a folder, and downloads its files.

Messages name the model by the task's `setting` that chooses it: "backbone" or "encoder".
"""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path

from pydantic import ValidationInfo

from consolibench.core import downloads
from consolibench.core.cache import build_once
from consolibench.core.errors import UsageError, one_line
from consolibench.core.folders import DiskFullError, explain_full_disk
from consolibench.core.hashing import digest, file_digest
from consolibench.core.workspace import Workspace, expand_user
from consolibench.family.data import stamp

log = logging.getLogger(__name__)

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_FACTS = "facts.json"
_ABSENT = HTTPStatus.NOT_FOUND
_HUB = "the Hugging Face hub"

# The commits of the published results. A later commit would put a run into a table of its own.
_PINNED = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}


@dataclass(frozen=True)
class PretrainedModel:
    """The name, revision and size of a pretrained model."""

    name: str  # on the hub, or a folder
    revision: str  # the commit, or a hash of the folder's files
    parameters: int
    folder: Path  # the user's own, or the one in the hub's cache that `download_files` fills

    @property
    def is_on_the_hub(self) -> bool:
        """Whether it comes from the hub, and not from a user's folder."""
        return self.name != str(self.folder)

    @property
    def to_download(self) -> str | None:
        """What to call the download of its weights, or None if they are on this machine."""
        if any(self.folder.glob("*.safetensors")):
            return None
        return downloads.describe(self.name, _HUB)


def folder_beside_the_task_file(reference: str, info: ValidationInfo) -> str:
    """Validate a model's name in a task file: if it is a folder beside that file, give its path."""
    if info.context and (folder := info.context / reference).is_dir():
        return str(folder)
    return reference


def find_model(
    reference: str, setting: str, examine: Callable[[str, Path], int], workspace: Workspace
) -> PretrainedModel:
    """Describe the model that NAME, NAME@REVISION or a folder refers to. No weights are fetched.

    `examine` gets the reference and the folder with the configuration. It returns the number of
    parameters, or raises a `UsageError` if the model is of the wrong kind. Its result is cached.
    """
    folder = expand_user(reference)
    if folder.is_dir():
        folder = folder.resolve()
        name, files = str(folder), sorted(path for path in folder.iterdir() if path.is_file())
        if not (folder / _CONFIG).exists() or not any(folder.glob("*.safetensors")):
            raise UsageError(
                f"{folder} holds no {_CONFIG} with .safetensors weights; save the model and its "
                "tokenizer or image processor there with save_pretrained."
            )
    else:
        name, _, revision = reference.partition("@")
        folder, files = _snapshot(name, revision or _PINNED.get(name), setting), []

    def write_facts(entry: Path) -> None:
        parameters = examine(reference, folder)
        revision = digest(list(map(file_digest, files))) if files else folder.name
        (entry / _FACTS).write_text(json.dumps({"revision": revision, "parameters": parameters}))

    workspace.require_cache()
    entry = workspace.entry(f"{setting}s", digest([str(folder), stamp(files)]))
    build_once(entry, write_facts)
    return PretrainedModel(name, folder=folder, **json.loads((entry / _FACTS).read_text()))


def download_files(model: PretrainedModel, optional: Sequence[str]) -> None:
    """Add to the folder of a model on the hub its weights, and any of the `optional` files."""
    from huggingface_hub import hf_hub_download

    if model.to_download:
        log.info("Downloading %s.", model.name)
    fetch = partial(hf_hub_download, model.name, revision=model.revision)
    if not _fetch_if_it_exists(model, _WEIGHTS):  # a large model comes in shards
        index = json.loads(Path(fetch(f"{_WEIGHTS}.index.json")).read_bytes())
        for shard in sorted(set(index["weight_map"].values())):
            fetch(shard)
    for file in optional:
        _fetch_if_it_exists(model, file)


def _fetch_if_it_exists(model: PretrainedModel, file: str) -> bool:
    """Fetch a file, or return False if the hub says, or has said before, that there is none.

    Any other failure is raised: without one of its files, a model may be another model.
    """
    from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

    known = try_to_load_from_cache(model.name, file, revision=model.revision)
    if known is not None:  # its path, or a mark that it does not exist
        return isinstance(known, str)
    # A mirror may answer 404 without the hub's headers, and then the library notes nothing.
    note = Path(constants.HF_ASSETS_CACHE, "consolibench/absent", model.name, model.revision, file)
    if note.exists() and not model.to_download:  # until it has given weights, it is asked again
        return False
    try:
        hf_hub_download(model.name, file, revision=model.revision)
    except errors.RemoteEntryNotFoundError:
        return False
    except errors.LocalEntryNotFoundError as error:
        answer = error.__cause__
        if not isinstance(answer, errors.HfHubHTTPError) or answer.response.status_code != _ABSENT:
            raise
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()
        return False
    return True


@contextmanager
def explain_failed_download(name: str, setting: str, fix: str) -> Iterator[None]:
    """Turn any error of the block into a `UsageError` about the model, which ends in `fix`."""
    from huggingface_hub import constants, errors

    try:
        with explain_full_disk(Path(constants.HF_HUB_CACHE)):
            yield
    except DiskFullError:
        raise
    except errors.GatedRepoError as error:
        raise UsageError(
            f"The {setting} {name} is gated; accept its terms at https://huggingface.co/{name} "
            f"and run `hf auth login`, or {choose_another(setting)}."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UsageError(f"The {setting} {name} has no such revision; correct it.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UsageError(
            f"The {setting} {name} is neither a folder nor a model on the Hugging Face hub; check "
            "its name, or run `hf auth login` if it is private."
        ) from error
    except Exception as error:  # the libraries pass on whatever their network layers raise
        # This one says only that the file is not cached. Its cause says what the hub answered.
        reason = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else None
        raise UsageError(
            f"Could not fetch the {setting} {name} ({cause(reason or error)}); {fix}."
        ) from error


def choose_another(setting: str) -> str:
    """Return the fix for a model that cannot be used."""
    return f"choose another with --set task.{setting}=NAME"


def cause(error: BaseException) -> str:
    """Return the start of an error of the hub's or of transformers', which are long."""
    return one_line(error).partition(". ")[0][:150]


def _snapshot(name: str, revision: str | None, setting: str) -> Path:
    """Return the model's folder in the hub's local cache, which is named after its commit.

    Only the configuration is downloaded, and only if it is not there yet.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    downloads.quieten_requests()
    fix = f"check its name, your access and the connection, or give a folder as task.{setting}"
    with explain_failed_download(name, setting, fix):
        config = try_to_load_from_cache(name, _CONFIG, revision=revision)
    if not isinstance(config, str):
        downloads.before_download(name, _HUB)
        with explain_failed_download(name, setting, fix):
            config = hf_hub_download(name, _CONFIG, revision=revision)
    return Path(config).parent
