"""What a model may ask for."""

from dataclasses import asdict, dataclass

from bitlane import _core

_DEFAULT = _core.Limits()


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Past one of these, loading or running raises a `ModelError` that names it, before the memory or time is spent.

    Args:
        file_bytes: Of the model's file.
        tensor_bytes: Of any one tensor. At most the default.
        rank: Of any tensor, those into which operators are broken down included. At most the default.
        memory_bytes: For the file, all that loading allocates, and one run with its inputs and outputs.
        nodes: The file's operators, with those of a subgraph counted for each place that calls it. At most 2**24.
        json_depth: Brackets within brackets in a model as JSON. At most the default.
        subgraph_depth: Subgraphs within subgraphs. At most the default.
        loop_iterations: Of all loops in one run together.
        operations: Elements read and written and multiply-accumulates in one run.
    """

    file_bytes: int = _DEFAULT.file_bytes
    tensor_bytes: int = _DEFAULT.tensor_bytes
    rank: int = _DEFAULT.rank
    memory_bytes: int = _DEFAULT.memory_bytes
    nodes: int = _DEFAULT.nodes
    json_depth: int = _DEFAULT.json_depth
    subgraph_depth: int = _DEFAULT.subgraph_depth
    loop_iterations: int = _DEFAULT.loop_iterations
    operations: int = _DEFAULT.operations


def to_core(limits: Limits | None) -> _core.Limits:
    result = _core.Limits()
    if not isinstance(limits, Limits | None):
        raise TypeError(f"limits is {limits!r}; expected a bitlane.Limits or None")
    for name, value in asdict(limits).items() if limits else ():
        try:
            setattr(result, name, value)
        except TypeError:
            raise TypeError(f"the limit {name} is {value!r}; expected an int of 64 bits") from None
    return result
