"""Copies a data set from the folders in BENCH_DATA to data/, where DVC versions it.

python scripts/gather_data.py cifar10
"""

import shutil
import sys
from pathlib import Path

from consolibench.core.workspace import Workspace

(name,) = sys.argv[1:]
target = Path("data", name)
copies = [folder / name for folder in Workspace.locate().data_dirs if (folder / name).is_dir()]
if not target.exists():
    if not copies:
        sys.exit(f"No folder in BENCH_DATA holds {name}/; see docs/data.md, or run `dvc pull`.")
    staging = Path(shutil.copytree(copies[0], f"data/.{name}", dirs_exist_ok=True))
    staging.rename(target)
