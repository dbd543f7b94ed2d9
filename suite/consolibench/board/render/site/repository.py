"""The address of the project's repository, which the site's links to its files start with."""

import os
import re

from consolibench.core.errors import UsageError


def repository_address() -> str | None:
    """Return the web address in `BENCH_REPOSITORY`, or None if it is not set."""
    given = os.environ.get("BENCH_REPOSITORY", "").strip()
    if not given:
        return None
    if not re.fullmatch(r"https?://[\w.:-]+(/[\w.~%-]+)+/?", given):
        raise UsageError(
            "BENCH_REPOSITORY must be the web address of a repository, such as "
            "https://github.com/OWNER/consolibench; correct it, or unset it."
        )
    return given.removesuffix("/").removesuffix(".git")
