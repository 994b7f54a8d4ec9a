# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The programs as a user of PyTorch would write them, with its fused ops."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from workloads import Workload

Tensor = Any


def mlp(x: Tensor, labels: Tensor, *parameters: Tensor) -> Tensor:
    w1, b1, w2, b2, w3, b3 = parameters
    hidden = torch.addmm(b2, torch.addmm(b1, x, w1).relu(), w2).relu()
    return F.cross_entropy(torch.addmm(b3, hidden, w3), labels[:, 0])


def transformer(x: Tensor, *weights: Tensor) -> Tensor:
    *projections, wo, w1, w2 = weights
    h = F.layer_norm(x, (256,))
    q, k, v = ((h @ w).reshape(8, 128, 4, 64).transpose(1, 2) for w in projections)
    y = x + F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(x.shape) @ wo
    return (y + F.gelu(F.layer_norm(y, (256,)) @ w1) @ w2).square().mean()


def norm_cross_entropy(x: Tensor, scale: Tensor, bias: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(F.layer_norm(x, (1024,), scale, bias), labels[:, 0])


def broadcast(x: Tensor, row: Tensor, column: Tensor, scalar: Tensor) -> Tensor:
    return (torch.tanh(x * row + column) * torch.sigmoid(x * scalar)).square().mean()


def convolution(x: Tensor, k1: Tensor, k2: Tensor) -> Tensor:
    return F.conv2d(F.avg_pool2d(F.conv2d(x, k1).relu(), 2), k2).relu().square().mean()


def ode(y: Tensor, force: Tensor, h: float = 0.001) -> Tensor:
    def slope(y: Tensor) -> Tensor:
        return (y.roll(-1) - y.roll(2)) * y.roll(1) - y + force

    for _ in range(1000):
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        y = y + h / 6 * (k1 + slope(y + h * k3) + 2 * (k2 + k3))
    return y.square().mean()


def multiplier(indptr: Tensor, indices: Tensor, values: Tensor) -> Callable[[Tensor], Tensor]:
    """By gather and scatter, as graph libraries do."""
    rows = torch.repeat_interleave(indptr.diff(), output_size=len(indices))
    return lambda x: torch.zeros_like(x).index_add(
        0, rows, values[:, None] * x.index_select(0, indices)
    )


def graph_network(*arguments: Tensor) -> Tensor:
    times, (x, w1, w2) = multiplier(*arguments[:3]), arguments[3:]
    return times(times(x @ w1).tanh() @ w2).square().mean()


def sparse_iteration(indptr: Tensor, indices: Tensor, values: Tensor, b: Tensor) -> Tensor:
    times, x = multiplier(indptr, indices, values), b[:, None]
    for _ in range(20):
        x = b[:, None] + 0.85 * times(x)
    return x.square().mean()


def likelihood(counts: Tensor, logs: Tensor, angles: Tensor) -> Tensor:
    shape = logs.exp()
    rising = (counts + shape).lgamma() - shape.lgamma()
    return (rising + shape * angles.cos() - torch.special.i0e(shape).log()).mean()


def gaussian_process(x: Tensor, y: Tensor, scales: Tensor) -> Tensor:
    x = x * scales
    half, noise = x.square().sum(1) / 2, torch.eye(len(x), dtype=x.dtype, device=x.device)
    factor = torch.linalg.cholesky((x @ x.T - half - half[:, None]).exp() + noise)
    whitened = torch.linalg.solve_triangular(factor, y, upper=False)
    return whitened.square().sum() / 2 + factor.diagonal().log().sum()


def small_solves(a: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.solve(a, b).square().mean() + torch.linalg.slogdet(a)[1].mean()


def spectral(x: Tensor, re: Tensor, im: Tensor) -> Tensor:
    return torch.fft.irfft2(torch.fft.rfft2(x) * torch.complex(re, im)).tanh().square().mean()


def gaussian_mixture(x: Tensor, weights: Tensor, means: Tensor, factors: Tensor) -> Tensor:
    return (weights - ((x - means) @ factors).square().sum(2)).logsumexp(0).mean()


def recurrent(inputs: Tensor, h: Tensor, wg: Tensor, wh: Tensor) -> Tensor:
    for x in inputs:
        h = torch.lerp(h, torch.addmm(x, h, wh).tanh(), (h @ wg - x).sigmoid())
    return h.square().mean()


def n_body(x: Tensor, m: Tensor) -> Tensor:
    return (((x[:, None] - x).square().sum(2) + 0.01).rsqrt() @ m * m).mean()


def embedding(users: Tensor, items: Tensor, who: Tensor, what: Tensor, ratings: Tensor) -> Tensor:
    return F.mse_loss((users.index_select(0, who) * items.index_select(0, what)).sum(1), ratings)


def heat(u: Tensor, rate: Tensor) -> Tensor:
    for _ in range(50):
        around = (u[1:-1, :-2] + u[1:-1, 2:]) + (u[:-2, 1:-1] + u[2:, 1:-1])
        u = u + F.pad((around - 4 * u[1:-1, 1:-1]) * rate, (1, 1, 1, 1))
    return u.square().mean()


def hidden_markov(scores: Tensor, alpha: Tensor, moves: Tensor) -> Tensor:
    transitions = moves.log_softmax(1)
    for emitted in scores:
        alpha = (alpha[:, :, None] + transitions).logsumexp(1) + emitted
    return alpha.logsumexp(1).mean()


def rendering(density: Tensor, colour: Tensor, target: Tensor) -> Tensor:
    depth = F.softplus(density) * 0.02
    weights = (-depth.cumsum(1)).exp() * depth.expm1()
    return F.mse_loss((weights[:, :, None] * colour.sigmoid()).sum(1), target)


def measure_peak_bytes(step: Callable[[], object]) -> int:
    """The most that its tensors take at once, beside the arguments."""
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        step()
    events = [e for e in profile.kineto_results.events() if e.name() == "[memory]"]
    changes = [e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]
    return max(itertools.accumulate(changes, initial=0))


def to_numpy(result: Tensor) -> Any:
    return result.cpu().numpy()


def prepare(workload: Workload, compiled: bool, device: str) -> Callable[[], list[Tensor]]:
    """Returns a function that computes the loss and its gradients."""
    arguments = [torch.from_numpy(x).to(device) for x in workload.inputs()]
    leaves = [arguments[i].requires_grad_() for i in workload.wrt]
    # Products keep the precision of their type, as ours do.
    torch.backends.cudnn.allow_tf32 = False
    function = globals()[workload.program]
    function = torch.compile(function) if compiled else function

    def step() -> list[Tensor]:
        loss = function(*arguments)
        results = [loss.detach(), *torch.autograd.grad(loss, leaves)]
        if device == "cuda":
            torch.cuda.synchronize()
        return results

    return step
