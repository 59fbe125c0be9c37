"""Runs TFLite models in a live reference. Each reference has a process of its own, because some models abort it."""

import os
import pickle
import subprocess
import sys


class Refused(Exception):
    """The reference does not run this model."""


class Reference:
    def __init__(self, runtime):
        """`runtime` is "litert" or "micro"."""
        self._command = [sys.executable, __file__, runtime]
        self._process = None

    def run(self, model, calls):
        """Returns the outputs of each call. `calls` are lists of inputs, given in turn to one interpreter."""
        if self._process is None:
            self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        pickle.dump((model, calls), self._process.stdin)
        self._process.stdin.flush()
        try:
            result = pickle.load(self._process.stdout)
        except EOFError:
            self.close()
            raise Refused("aborted") from None
        if isinstance(result, str):
            raise Refused(result)
        return result

    def close(self):
        if self._process is not None:
            self._process.communicate()
            self._process = None


def run_litert(model, calls):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for inputs in calls:
        for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        yield [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def run_micro(model, calls):
    from tflite_micro.python.tflite_micro.runtime import Interpreter
    from tflite_micro.tensorflow.lite.micro.python.schema_py_generated import Model

    outputs = Model.GetRootAs(model).Subgraphs(0).OutputsLength()
    interpreter = Interpreter.from_bytes(model, arena_size=(1 << 20) + 20 * len(model))
    for inputs in calls:
        for index, array in enumerate(inputs):
            interpreter.set_input(array, index)
        interpreter.invoke()
        yield [interpreter.get_output(index).copy() for index in range(outputs)]


def serve(run):
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the reference prints must not reach the replies.
    while sys.stdin.buffer.peek():
        try:
            result = list(run(*pickle.load(sys.stdin.buffer)))
        except (RuntimeError, ValueError) as error:
            result = str(error)
        pickle.dump(result, replies)
        replies.flush()


if __name__ == "__main__":
    serve({"litert": run_litert, "micro": run_micro}[sys.argv[1]])
