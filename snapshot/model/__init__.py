"""Every kind of object that a snapshot holds. A file here declares kinds, and nothing lists it."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
