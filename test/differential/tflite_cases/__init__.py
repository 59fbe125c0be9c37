"""Random TFLite models of one operator. Importing a module registers its generators."""

from . import control, detection, elementwise, layout, recurrent, reductions, weighted
from .case import GENERATORS, Case

__all__ = ["GENERATORS", "Case", "control", "detection", "elementwise", "layout", "recurrent", "reductions", "weighted"]
