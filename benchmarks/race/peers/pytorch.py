"""PyTorch, on tensors that share the arrays' memory."""

from functools import partial

from ... import spelling
from ...calls import Call
from ...inputs import Inputs
from ...workload import Workload


def prepare(workload: Workload, inputs: Inputs, threads: int) -> Call:
    import torch

    torch.set_num_threads(threads)
    name, arguments = spelling.torch(workload)
    if "_random_samples" in arguments:
        arguments["_random_samples"] = torch.from_numpy(arguments["_random_samples"])
    differentiates = workload.passes != "forward"
    tensors = list(map(torch.from_numpy, inputs.operands))
    floats = [each.requires_grad_(differentiates) for each in tensors if each.is_floating_point()]
    forward = partial(getattr(torch.nn.functional, name), *tensors, **arguments)
    if not differentiates:
        return Call(forward)
    upstream = torch.from_numpy(inputs.upstream)
    if workload.passes == "backward":
        return Call(partial(torch.autograd.grad, forward(), floats, upstream, retain_graph=True))
    return Call(lambda: torch.autograd.grad(forward(), floats, upstream))
