"""Runs in an image. Describes its Python in the folder that is named first, and copies the other named packages there."""

import os
import re
import shutil
import sys
from importlib.metadata import distributions
from pathlib import Path

folder = Path(sys.argv[1])
wanted = sys.argv[2:]
(folder / "python").write_text(f"{sys.version_info[0]}.{sys.version_info[1]}")
(folder / "path").write_text(os.environ.get("PYTHONPATH", ""))

for package in distributions():
    text = package.read_text("METADATA") or package.read_text("PKG-INFO")
    if not text:
        continue
    name = re.sub(r"[-_.]+", "-", package.metadata["Name"]).lower()
    info = folder / "installed" / f"{name}.dist-info"
    # Of two copies of one package, Python imports the first.
    if info.exists():
        continue
    info.mkdir(parents=True)
    (info / "METADATA").write_text(text, encoding="utf-8")
    if name not in wanted:
        continue
    for file in package.files or []:
        original = Path(str(file.locate()))
        if ".." not in file.parts and not file.is_absolute() and original.is_file():
            copy = folder / "copies" / name / file
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(original, copy)
