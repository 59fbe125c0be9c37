"""Random TOSA models with inputs. A name and a seed give the same computation in every release."""

from . import elementwise, layers, spatial
from .case import GENERATORS, Case, assert_same, releases_with

__all__ = ["GENERATORS", "Case", "assert_same", "elementwise", "layers", "releases_with", "spatial"]
