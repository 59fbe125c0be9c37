"""Random TOSA models with inputs. A name and a seed give the same computation in every release."""

from . import elementwise, layers, spatial
from .case import GENERATORS, Case, assert_same, in_halves, releases_with

__all__ = ["GENERATORS", "Case", "assert_same", "elementwise", "in_halves", "layers", "releases_with", "spatial"]
