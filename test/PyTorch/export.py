# RUN: %python %s
"""An export has PyTorch's gradient, or is refused."""

import copy
import re
from pathlib import Path

import mlir_autodiff as ad
import torch
import torch.nn.functional as F
from commands import raises, run_tests, succeeds
from harness import assert_close
from mlir_autodiff import from_torch
from safetensors.torch import load_file
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
X = torch.randn(3, 4)


class Loss(nn.Module):
    def __init__(self, f, *layers):
        super().__init__()
        self.f, self.layers = f, nn.Sequential(*layers)

    def forward(self, x):
        return self.f(self.layers(x)).sin().sum()


class Round(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.round())
    backward = staticmethod(lambda context, dout: 3 * dout)


def check(model, x, module=None):
    x = x.clone().requires_grad_()
    arguments, loss = [x, *model.parameters()], model(x)
    compiled = ad.value_and_grad(module or from_torch.export(model, x), wrt=range(len(arguments)))
    value, gradients = compiled(*(y.detach().numpy() for y in arguments))
    for got, want in zip([value, *gradients], [loss, *torch.autograd.grad(loss, arguments)], strict=True):
        assert_close(got, want.detach().numpy())


def test_what_changes_a_gradient_is_kept():
    straight_through, sparse = Round.apply, torch.eye(3).flip(0).to_sparse()

    def f(x):
        with torch.no_grad():
            scale = x.cos()
        h = x * x.detach() * scale
        h.register_hook(lambda g: -g)
        return F.elu(straight_through(h) + x) + torch.sparse.mm(sparse, x)

    check(Loss(f, nn.Linear(4, 4), nn.BatchNorm1d(4).eval()), X)


def test_dynamic_sizes():
    model = Loss(lambda x: x[0] if x[0].shape[0] > 2 else -x[0], nn.GRU(4, 2))
    module = from_torch.export(model, X, dynamic_shapes=[{0: torch.export.Dim("length")}])
    check(model, torch.randn(6, 4), module)
    raises(ad.CallError, "exported for sizes with", check, model, X[:2], module)


def test_the_order_of_rules():
    model = Loss(F.elu)
    assert_close(ad.hessian(from_torch.export(model, X))(X.numpy()), torch.autograd.functional.hessian(model, X).numpy())
    assert_close(ad.jvp(from_torch.export(model, X))(X.numpy(), X.numpy())[1], torch.func.jvp(model, (X,), (X,))[1].numpy())
    raises(ad.CompileError, "rules to a lower order only", ad.hessian, from_torch.export(model, X, order=1))


def test_a_formula_that_pytorch_cannot_differentiate():
    check(model := Loss(F.hardsigmoid), X.float())
    raises(ad.CompileError, "cannot differentiate 'aten.hardsigmoid_backward", ad.hessian, from_torch.export(model, X))


def test_refusals():
    def late_hook(x):
        y = x * x
        x.register_hook(lambda g: 2 * g)
        return y

    hooked = nn.Linear(4, 4)
    hooked.register_full_backward_hook(lambda *_: None)
    for model, pattern in [
        (Loss(nn.BatchNorm1d(4)), "changes its buffers; call model.eval"),
        (Loss(nn.Dropout()), r"draws random numbers; call model.eval"),
        (Loss(lambda x: x.mode().values), r"export.py:\d+: error: cannot import aten.mode"),
        (Loss(lambda x: x if x.sum() > 0 else -x), "branches on the values of a tensor"),
        (Loss(late_hook), "gets a hook after it has been used"),
        (Loss(hooked), "has a backward hook"),
        (Loss(lambda x: checkpoint(torch.sin, x, use_reentrant=True)), "reentrant"),
    ]:
        raises(ad.CompileError, pattern, from_torch.export, model, X)


def test_training():
    for make in [
        lambda x: torch.optim.AdamW(x, 0.05, weight_decay=0.1),
        lambda x: torch.optim.Adam(x, 0.05, weight_decay=0.1, amsgrad=True),
        lambda x: torch.optim.SGD([{"params": x[:1], "nesterov": True}, {"params": x[1:], "dampening": 0.3}], 0.1, momentum=0.8),
    ]:
        model = Loss(torch.tanh, nn.Linear(4, 5, bias=False), nn.BatchNorm1d(5))
        model.register_parameter('un"used\\', nn.Parameter(torch.ones(1)))
        twin = copy.deepcopy(model)
        from_torch.export_training("run", model, make([*model.parameters()][::-1]), X, max_norm=0.5, schedule=lambda step: 1 / (1 + step))
        state = {name: x.numpy() for name, x in load_file("run.safetensors").items()}
        succeeds("autodiff-compile", "run.mlir", "-o", "run.o", "--emit=object")
        names = [eval(literal) for literal in re.findall(r'^    (".+"),$', Path("run.h").read_text(), re.M)]
        assert set(names) == state.keys()
        step, optimizer = ad.compile("run.mlir"), make([*twin.parameters()][::-1])
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 / (1 + step))
        for x in torch.randn(3, *X.shape):
            optimizer.zero_grad()
            (want := twin(x)).backward()
            nn.utils.clip_grad_norm_(twin.parameters(), 0.5)
            optimizer.step(), schedule.step()
            arguments = [torch.tensor(state[name]).numpy() for name in names]
            loss, *written = step(x.numpy(), *arguments)
            assert_close(loss, want.detach().numpy())
            state |= zip([name for name in names if name != 'un"used\\'], written, strict=True)
        for name, x in twin.state_dict().items():
            assert_close(state[name], x.numpy())
    raises(ad.CompileError, "RMSprop, and not SGD", from_torch.export_training, "other", model, torch.optim.RMSprop(model.parameters()), X)
    assert not list(Path().glob("other*"))


run_tests(globals())
