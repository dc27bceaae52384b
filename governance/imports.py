"""Sparing a library the imports that this program has no use for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path


@contextmanager
def hidden(*modules: str) -> Iterator[None]:
    """Inside the block, those that are not yet imported seem not to be installed."""
    absent = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in absent:
            sys.modules.pop(name, None)


def defer(package: str, folder: Path) -> None:
    """The package's __init__.py runs when one of its names is first used, and not for its modules."""
    spec = spec_from_file_location(package, folder / "__init__.py")
    assert spec
    module = sys.modules[package] = module_from_spec(spec)

    def attribute(name: str) -> object:
        del vars(module)["__getattr__"]
        spec.loader.exec_module(module)  # type: ignore[union-attr]
        return getattr(module, name)

    vars(module)["__getattr__"] = attribute
