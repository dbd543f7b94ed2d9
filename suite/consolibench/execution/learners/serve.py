"""The method's end of the proxy: `python -m consolibench.execution.learners.serve`."""

import gc
import traceback
from typing import IO, Any

from consolibench.execution.processes import claim_standard_streams


def serve(requests: IO[bytes], replies: IO[bytes], *, guard_files: bool = False) -> None:
    """Answer requests until the harness closes the stream. For `guard_files`, see `FileGuard`."""
    gc.disable()  # collecting would only slow the imports down
    # These are imported here, after `claim_standard_streams`, in case a library prints as it loads.
    import torch

    from consolibench.core import progress
    from consolibench.core.errors import CannotFitError, MethodError
    from consolibench.execution.learners import wire
    from consolibench.execution.learners.file_guard import FileGuard
    from consolibench.execution.learners.local import LocalLearner
    from consolibench.parsing.methods import Code
    from consolibench.parsing.sources import Source, SourceFile

    gc.freeze()
    gc.enable()
    learner = None

    def answer(operation: str, gradients: bool, *arguments: Any) -> None:
        nonlocal learner
        value = None
        if operation == "start":
            value = torch.__version__
        elif operation == "load":
            files, class_name, params = arguments
            source = Source({name: SourceFile(**file) for name, file in files.items()})
            guard = FileGuard() if guard_files else None
            learner = LocalLearner(Code(source, class_name), params, guard)
        else:
            with torch.set_grad_enabled(gradients):
                value = getattr(learner, operation)(*arguments)
        try:
            wire.send(replies, ["value", value])
        except TypeError as error:
            name = arguments[0].rpartition(":")[2]  # a delegated function comes after its module
            raise MethodError(f"{name} returned what cannot be sent: {error}") from error

    with progress.listening(lambda event: wire.send(replies, ["event", event.model_dump()])):
        while True:
            try:
                answer(*wire.receive(requests, trusted=True))
            except MethodError as error:
                wire.send(replies, ["error", str(error), traceback.format_exc()])
            except CannotFitError as error:
                wire.send(replies, ["declined", str(error)])
            except (EOFError, BrokenPipeError):
                return


if __name__ == "__main__":
    serve(*claim_standard_streams())
