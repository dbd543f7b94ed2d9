"""Where a command finds data, keeps its cache and writes its runs."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from consolibench.core.errors import UsageError
from consolibench.core.folders import require_writable

T = TypeVar("T")


@dataclass(frozen=True)
class Workspace:
    """The folders of one command. None of them enters a run's id."""

    out: Path
    cache: Path
    data_dirs: tuple[Path, ...]
    _found: dict[Hashable, Any] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def locate(cls, out: str | Path = "runs", data_dir: str | Path | None = None) -> Self:
        """Make a workspace from a command's options, and from `BENCH_DATA` and `BENCH_CACHE`."""
        from platformdirs import user_cache_path  # which a method's container lacks

        listed = str(data_dir or os.environ.get("BENCH_DATA", "")).split(os.pathsep)
        cache = os.environ.get("BENCH_CACHE") or user_cache_path("consolibench")
        return cls(_absolute(out), _absolute(cache), tuple(_absolute(d) for d in listed if d))

    def remembering(self) -> Self:
        """Return a copy for a short piece of work, during which the user's files do not change."""
        return replace(self, _found={})

    def once(self, key: Hashable, find: Callable[[], T]) -> T:
        """Return what `find` makes of the user's files. If `remembering`, call it once a `key`."""
        if self._found is None:
            return find()
        if key not in self._found:
            self._found[key] = find()
        found: T = self._found[key]
        return found

    def entry(self, kind: str, key: str) -> Path:
        """Return the cache's folder for the content that `key` identifies. It may not exist yet."""
        return self.cache / kind / key

    def existing_data_dirs(self) -> list[Path]:
        """Return the data folders that exist. Some may be absent, as in `PATH`, but not all."""
        found = [folder for folder in self.data_dirs if folder.is_dir()]
        if self.data_dirs and not found:
            raise UsageError(
                f"The data folder {self.data_dirs[0]} does not exist; correct --data-dir or "
                "BENCH_DATA, or leave both out to download the data."
            )
        return found

    def require_cache(self) -> None:
        """Refuse a cache that cannot be written."""
        require_writable(self.cache, "set BENCH_CACHE to another")

    def require_out(self, *, in_container: bool = False) -> None:
        """Refuse a folder of runs that cannot be written, or whose runs would pass for published.

        Only a stage of `dvc.yaml` may write there, and only what it scores in containers.
        """
        is_publishing = in_container and "DVC_STAGE" in os.environ
        if self.out in here_and_bundled("results") and not is_publishing:
            raise UsageError(
                f"The records in {self.out} are read as published; choose another --out."
            )
        require_writable(self.out, "choose another with --out")


def expand_user(path: str | Path) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, this does not raise for an unknown user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _absolute(path: str | Path) -> Path:
    return expand_user(path).resolve()


def bundled(name: Literal["tasks", "baselines", "submissions", "results", "docs"]) -> Path:
    """Return the folder of that name, at the top of a clone or inside an installed package."""
    return Path(import_module(f"consolibench.{name}").__path__[0])


def here_and_bundled(name: Literal["submissions", "results"]) -> list[Path]:
    """Return the folder of that name in the working folder, and then the bundled one.

    Commands write to the first. In a clone they are the same, and it is listed once.
    `BENCH_RESULTS` replaces the bundled results.
    """
    override = os.environ.get("BENCH_RESULTS") if name == "results" else None
    return list(dict.fromkeys([Path(name).resolve(), Path(override or bundled(name)).resolve()]))
