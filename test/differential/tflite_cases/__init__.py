"""Random TFLite models of one operator. Importing a module registers its generators."""

from . import elementwise, layout, reductions, weighted
from .case import GENERATORS, Case

__all__ = ["GENERATORS", "Case", "elementwise", "layout", "reductions", "weighted"]
