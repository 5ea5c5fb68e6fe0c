"""Ends a Python that is not the environment's, as soon as it asks for one of the environment's packages.

Every Python that finds this file on PYTHONPATH runs it at its start, under the name sitecustomize. That may be
a system's old Python, so this file needs no more than 3.6.
"""

import os
import sys

HERE = os.path.dirname(__file__)
PROGRAM = os.path.basename(getattr(sys, "argv", ["python"])[0])
# This file lies in the environment's folder sentry/site.
ENVIRONMENT = os.path.realpath(os.path.join(HERE, "..", ".."))


def normalised(package: str) -> str:
    return package.lower().replace("-", "_").replace(".", "_")


def veto(wanted: str) -> None:
    """Says why the command's result means nothing. An exception would not do, since the program could catch it."""
    reason = (
        f"`{PROGRAM}` asked for {wanted} outside the environment under test; add that program's package "
        f"(--with-package), or call plain `python` and not {sys.executable}\n"
    )
    with open(os.environ.get("GPUBISECT_VETO", "/dev/stderr"), "a", encoding="utf-8", errors="replace") as file:
        file.write(reason)
    os._exit(125)


class Sentry:
    """The import system asks this about each module and each package first. It finds none itself."""

    def __init__(self) -> None:
        library = os.path.join(ENVIRONMENT, "lib")
        sites = [os.path.join(library, python, "site-packages") for python in os.listdir(library)]
        entries = [entry for site in sites if os.path.isdir(site) for entry in os.listdir(site)]
        self.packages = {normalised(entry.split("-")[0]) for entry in entries if entry.endswith(".dist-info")}
        self.modules = {entry.split(".")[0] for entry in entries if "." not in entry or entry.endswith((".py", ".so"))}
        # An environment may hold an old backport of a standard module, which every program imports.
        self.modules -= {"sitecustomize", *getattr(sys, "stdlib_module_names", ())}

    def find_spec(self, module: str, path: object = None, target: object = None) -> None:
        if module in self.modules:
            veto(module)

    def find_distributions(self, context: object = None) -> "list[object]":
        package = getattr(context, "name", None)
        if package and normalised(package) in self.packages:
            veto(package)
        return []


if os.path.realpath(sys.prefix) != ENVIRONMENT:
    sys.meta_path.insert(0, Sentry())

# This file may hide another of its name, which must still run. Where there is none, Python ignores the error.
sys.path[:] = [folder for folder in sys.path if folder != HERE]
del sys.modules[__name__]
__import__(__name__)
