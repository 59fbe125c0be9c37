"""Random TFLite models of one operator. Importing a module registers its generators."""

import importlib
import pkgutil

from . import wide
from .case import GENERATORS, Case

__all__ = ["GENERATORS", "Case", "wide"]

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
