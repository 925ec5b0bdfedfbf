"""Discovery of plugins: implementations that are each one module of a package."""

import pkgutil
from importlib import import_module
from typing import Self


class Plugin:
    """The base of a plugin interface, which is defined in the `__init__.py` of its package.

    Listing the plugins imports all of their modules, so none may import torch at module level.
    """

    title: str
    """The display name."""
    sort_order = 99
    """Plugins are listed in increasing order of this value."""

    @classmethod
    def discover_plugins(cls) -> dict[str, type[Self]]:
        """Import the package's modules, and return their subclasses by hyphenated module name."""
        for module in pkgutil.iter_modules(import_module(cls.__module__).__path__):
            import_module(f"{cls.__module__}.{module.name}")
        subclasses = cls.__subclasses__()
        for subclass in subclasses:  # A plugin may subclass another.
            subclasses += subclass.__subclasses__()
        package_subclasses = (
            subclass
            for subclass in subclasses
            if subclass.__module__.startswith(f"{cls.__module__}.")
        )
        plugins = sorted(package_subclasses, key=lambda subclass: subclass.sort_order)
        return {
            subclass.__module__.rpartition(".")[2].replace("_", "-"): subclass
            for subclass in plugins
        }
