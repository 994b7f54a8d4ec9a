"""Compares a function under the back end with the same in eager PyTorch."""

import warnings

import mlir_autodiff as ad
import torch

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
# Nothing may fall back unless a test expects it.
warnings.simplefilter("error", ad.CompileWarning)


def compile_whole(f, **options):
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    return torch.compile(f, backend="autodiff", fullgraph=True, **options)


def count_graphs():
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


def run(f, arguments, parameters=(), order=1):
    """The results, the arguments afterwards, and the gradients of each order."""
    leaves = [x.detach().clone().requires_grad_(x.is_floating_point() or x.is_complex()) for x in arguments]
    given = [x.clone() for x in leaves]
    found = [torch.utils._pytree.tree_leaves(f(*given)) + given]
    for remaining in reversed(range(order)):
        outputs = [x for x in found[-1] if torch.is_tensor(x) and x.requires_grad]
        loss = sum((x.real * torch.arange(1, x.numel() + 1).view(x.shape).sqrt()).sin().sum() for x in outputs)
        wrt = [x for x in [*leaves, *parameters] if x.requires_grad]
        found.append(torch.autograd.grad(loss, wrt, create_graph=remaining > 0, materialize_grads=True))
    return found


def compare(f, *arguments, order=1, compiled=None, **tolerances):
    parameters = list(f.parameters()) if isinstance(f, torch.nn.Module) else []
    got, want = (run(g, arguments, parameters, order) for g in (compiled or compile_whole(f), f))
    assert count_graphs(), "Dynamo has handed nothing over"
    torch.testing.assert_close(got, want, **tolerances)
    assert [x.requires_grad for x in got[0]] == [x.requires_grad for x in want[0]]
