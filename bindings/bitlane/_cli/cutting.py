"""Cuts a binary model down to one operator.

The file is edited in place, so that the operator and its options stay byte for byte what the device ran, whatever their
schema. Other operators' constants become zeros, which compress to nothing. Numbers are field positions.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from bitlane._debug import Layer
from bitlane._flatbuffer import Editor, Table

Key = TypeVar("Key", bound=Hashable)


def with_constants(
    operators: Sequence[Table],
    index: int,
    given: Iterable[Key],
    operands: Callable[[Table], tuple[list[Key], list[Key]]],
) -> tuple[list[Table], set[Key]]:
    """An operator, preceded by those that compute its constant operands; and the tensors that all of them use."""
    inputs, outputs = zip(*map(operands, operators), strict=True)
    writers = {tensor: position for position, tensors in enumerate(outputs) for tensor in tensors}
    for tensor in given:
        writers.pop(tensor, None)
    kept = [index]
    for position in kept:
        kept += {writers[tensor] for tensor in inputs[position] if tensor in writers}.difference(kept)
    return [operators[i] for i in sorted(kept)], {tensor for i in kept for tensor in inputs[i] + outputs[i]}


def cut_tflite(contents: bytes, layer: Layer, signature: str | None) -> bytes:
    root, editor = Table(contents), Editor(contents)
    subgraphs = root.tables(2)
    number = next((s.number(4, np.uint32) for s in root.tables(7) if s.text(2) == signature), 0)
    main, reads = subgraphs[number], [info.index for info in layer.reads]
    operators, used = with_constants(
        main.tables(3), layer.index, reads, lambda op: (op.array(1, np.int32).tolist(), op.array(2, np.int32).tolist())
    )
    editor.keep(root, 2, [main, *subgraphs[1:]])
    editor.keep(root, 7, [])
    editor.keep(main, 3, operators)
    editor.set_integers(main, 1, reads)
    editor.set_integers(main, 2, [info.index for info in layer.writes])

    tensors = [(graph is not main or i in used, t) for graph in subgraphs for i, t in enumerate(graph.tables(0))]
    unused = {t.number(2, np.uint32) for _, t in tensors} - {t.number(2, np.uint32) for needed, t in tensors if needed}
    for position, buffer in enumerate(root.tables(4)):
        if position in unused:
            editor.erase(buffer, 0)
    return bytes(editor.data)


def cut_tosa(contents: bytes, layer: Layer) -> bytes:
    editor, first = Editor(contents), Table(contents).tables(1)
    blocks = first if first[0].has(2) else first[0].tables(1)  # Release 0.50 has no regions.
    main = next((block for block in blocks if block.text(0) == "main"), blocks[0])
    reads = [info.name for info in layer.reads]
    operators, used = with_constants(main.tables(1), layer.index, reads, lambda op: (op.texts(3), op.texts(4)))
    editor.keep(main, 1, operators)
    editor.keep(main, 2, [tensor for tensor in main.tables(2) if tensor.text(0) in used])
    editor.set_texts(main, 3, reads)
    editor.set_texts(main, 4, [info.name for info in layer.writes])
    for tensor in main.tables(2):
        if tensor.text(0) not in used:
            editor.erase(tensor, 3)
    return bytes(editor.data)
