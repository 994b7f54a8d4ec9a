# RUN: %python %s
"""`torch.compile(backend="autodiff")` gives eager PyTorch's values, gradients and side effects."""

import copy
import gc
import warnings
from concurrent.futures import ThreadPoolExecutor

import mlir_autodiff as ad
import torch
import torch.nn.functional as F
from commands import raises, run_tests
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_checks import compare, compile_whole, count_graphs

X, Y = torch.randn(3, 4), torch.randn(3, 4)


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context, x, unread, scale):
        y = x.exp()
        context.save_for_backward(y)
        context.scale = scale
        return y, x.view_as(x)

    @staticmethod
    def backward(context, dy, dx):
        return context.scale * dy * context.saved_tensors[0] - dx, 2 * dx, None


def test_points_at_which_decompositions_have_other_gradients():
    def f(x):
        hidden = F.scaled_dot_product_attention(*[x.view(1, 1, 2, 3)] * 3, attn_mask=torch.tensor([[False, False], [True, True]]))
        padded = F.embedding(torch.tensor([0, 2, 0]), x.view(3, 2), padding_idx=0)
        return [x.sigmoid(), F.softplus(x), F.elu(x), F.logsigmoid(x), x.clamp(0, 1), x.fmax(x * 0), x[2:4].std(), x[2:4].norm(), hidden, padded,
                F.binary_cross_entropy_with_logits(x, torch.ones(6)), x.index_fill(0, torch.tensor([1, 1]), x[0]), torch.fft.hfft(x)]

    compare(f, torch.tensor([-100.0, 100, 0, 0, 1, -0.5]))


def test_sampling_at_the_edges_of_an_image():
    grid = F.affine_grid(torch.tensor([[[2.0, 0, 0], [0, 1, 0]]]), [1, 1, 3, 9], align_corners=True)
    f = lambda x, grid: [F.grid_sample(x, grid, padding_mode=mode, align_corners=aligns) for mode in ("zeros", "border", "reflection") for aligns in (True, False)]
    compare(f, torch.randn(1, 2, 3, 5), grid)


def test_indices_that_form_a_grid():
    i, j = torch.tensor([2, 0, -1, 1]), torch.tensor([3, 3, 0])
    compare(lambda x: [x[:, i[:, None], j], x[j[:, None] % 2, :, i], x[:, i[None], j[:, None]]], torch.stack([X, Y]))
    compare(lambda x: F.interpolate(x[None, None], scale_factor=(2, 1.5), mode="bilinear"), X)


def test_tails_and_tables():
    def f(p, table):
        ids = torch.tensor([0, 2, 2, 1])
        bags = F.embedding_bag(ids, table.round(), torch.tensor([0, 3, 3]), mode="max") + table, F.embedding_bag(ids[None], table, mode="max")
        return torch.special.ndtri(p), torch.special.log_ndtr(-30 * p), bags, F.embedding(ids[1:3], table * 9, max_norm=1), torch._weight_norm(table, p[3:, None])

    compare(f, torch.tensor([1e-200, 1e-5, 0.009, 0.3, 0.9, 1 - 1e-9]), X)


def test_stopped_gradients():
    def f(x, y):
        with torch.no_grad():
            scale, row = x.sin(), y[0]
        with torch.autocast("cpu", enabled=False):
            return x * x.detach() * scale + row + y.data, scale

    compare(f, X, Y)


def test_writes_through_views():
    def f(x, y):
        z = torch.zeros_like(x)
        row = z[1]
        z.t()[::2] += y.t()[1:3]
        z.diagonal().mul_(y[0, :3])
        z.unfold(1, 2, 2)[:, 1].add_((2 * row[:2]).sin())
        x[0] = y[1]
        return (z * 2).t_().unsqueeze_(0).mul_(y[0, 0]), row * 1

    compare(f, X, Y)


def test_writes_that_autograd_does_not_see():
    def f(x, y):
        z, other = x * 2, (y * 3).detach()
        z.detach().clamp_(-1, 1)
        with torch.no_grad():
            z[0] = 5
        w = x + 1
        shared = w.detach()
        shared[1] += y[0]
        return z * z, w * w, shared * shared, other.add_(x) * y

    compare(f, X, Y)


def test_outputs_share_memory_as_in_eager():
    x = X.clone()
    row, whole, column = compile_whole(lambda x: (x[0], y := x * 2, y[:, 0]))(x)
    row.zero_(), column.zero_()
    assert not x[0].any() and not whole[:, 0].any()
    first, second = X.clone(), X.clone()
    for f, x in (compile_whole(lambda a, b: a.add_(1) * b), first), (lambda a, b: a.add_(1) * b, second):
        x[0] = f(x[1], x[1].view(4))
    assert_close(first, second)


def test_inputs_in_other_layouts():
    f = lambda x, y: (x.permute(1, 0) @ y[:, :2]).sin()
    compiled = compile_whole(f)
    compare(lambda x, y: f(x.t(), y[:, ::2]), X.t().contiguous(), Y, compiled=lambda x, y: compiled(x.t(), y[:, ::2]))


def test_a_later_call_may_have_another_layout():
    z = torch.complex(X, Y)[:, :3].contiguous()
    compiled = compile_whole(lambda z: z * z[0])
    for view in [z, z.conj(), z.t(), z._neg_view(), z[:1].expand(3, 3)]:
        assert_close(compiled(view), view * view[0])


def test_saved_tensors_that_a_hook_rearranges():
    x = X.clone().requires_grad_()
    compiled = compile_whole(lambda x: (x * x * Y).sum())
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach().t().contiguous(), lambda x: x.t()):
        loss = compiled(x)
    assert_close(torch.autograd.grad(loss, x)[0], 2 * X * Y)


def test_results_outlive_their_code_and_any_thread_drops_them():
    compiled = compile_whole(lambda x: (x + 1, (x > 0).to(torch.uint8) + 200, x[:0] * 2))
    compiled(X)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: compiled(X * i), range(200)))[::50]
        pool.submit(results.pop).result()
    compiled = None
    torch._dynamo.reset()
    gc.collect()
    assert_close(results, [(X * i + 1, (X * i > 0).to(torch.uint8) + 200, X[:0]) for i in (0, 50, 100)])


def test_functions_hooks_and_checkpoints():
    def f(x, y):
        h = x * y
        h.register_hook(lambda g: g.clamp(-0.5, 0.5))
        a, b = Reverse.apply(h, y + 1, 0.5)
        return checkpoint(lambda a: F.elu(a * b), a, use_reentrant=False)

    compare(f, X, Y)


def test_identity_matrices():
    compare(lambda x: x @ torch.eye(4, 300), X)
    compare(lambda x: x.sum().expand(260, 260).masked_fill(torch.eye(260, dtype=torch.bool), 2), X)


def test_higher_derivatives():
    compare(lambda x, y: F.softplus(x @ y.t()).tanh() * F.elu(x).sum(), X, Y, order=3)
    compare(lambda x, y: F.layer_norm(x, [4], y[0]) + torch.linalg.cholesky(x.t() @ x + torch.eye(4))[1:], X, Y, order=2)


def test_training_with_buffers():
    model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 3))
    model.unused = nn.Parameter(torch.ones(1))
    twin, images, labels = copy.deepcopy(model), torch.randn(5, 2, 6, 6), torch.tensor([0, 1, 2, -100, 1])
    for own, call in (model, compile_whole(model)), (twin, twin):
        optimizer = torch.optim.SGD(own.parameters(), 0.1, weight_decay=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            F.cross_entropy(call(images), labels).backward()
            optimizer.step()
    assert count_graphs() == 1
    assert_close(model.state_dict(), twin.state_dict())


def test_an_output_without_a_cotangent_is_not_differentiated():
    f = compile_whole(lambda x, y: (x.sum(), (x * 0).sqrt(), y * x))
    x, y = (z.clone().requires_grad_() for z in (X, Y))
    results = f(x, y)
    results[0].backward(retain_graph=True)
    assert y.grad is None
    results[2].sum().backward()
    assert_close((x.grad, y.grad), (1 + Y, X))


def test_a_cotangent_of_zeros_without_memory():
    compiled = compile_whole(lambda x: x * x)
    compare(lambda x: (x * x).sgn(), X, compiled=lambda x: compiled(x).sgn())


def test_a_changed_input_is_an_error():
    x = X.clone().requires_grad_() * 1
    loss = compile_whole(lambda x: x.sin().sum())(x)
    x.add_(1)
    raises(RuntimeError, "modified by an inplace operation", loss.backward)


def test_any_batch_and_length_compile_once():
    for layer in nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True, proj_size=3), nn.GRU(4, 5, bias=False), nn.RNN(4, 5):
        compiled = compile_whole(layer, dynamic=True)
        for batch, length in (2, 7), (9, 3):
            compare(layer, torch.randn(batch, length, 4), compiled=compiled)
        assert count_graphs() == 1
    # Other back ends get what they always have.
    graphs = []
    torch.compile(lambda x: layer(x.sin())[0].cos(), backend=lambda graph, _: graphs.append(graph) or graph)(X)
    assert len(graphs) == 2


def test_a_size_that_an_op_needs_becomes_static():
    f = lambda x, scale: F.adaptive_avg_pool1d(x, 3) * scale
    compiled = compile_whole(f, dynamic=True)
    for shape, scale in ((2, 5), 0.5), ((4, 5), 0.25), ((4, 7), 2.0):
        compare(lambda x, scale=scale: f(x, scale), torch.randn(shape), compiled=lambda x, scale=scale: compiled(x, scale))


def test_integers():
    compare(lambda x: (x * 2, (x.abs() * 90).to(torch.uint8) // 3, x.long() % -3, x.sort(0).indices, x.bool() + (x > 0)), X)


def test_sizes_that_data_decides():
    compare(lambda x, y: (x[y > 0].exp(), x.index_put((y < 0,), y[y < 0] * 2)), X, Y)


def test_neighbouring_indices_after_a_slice():
    i, j = torch.tensor([0, -1, 2, 2, -5]), torch.tensor([5, -6, 1, 1, 0])
    put = lambda x, updates: torch.ops.aten.index_put(x, [None, i, j], updates, True)
    compare(lambda x, updates: (x[:, i, j], put(x, updates)), torch.randn(4, 5, 6, 2), torch.randn(4, 5, 2))


def test_random_numbers_follow_the_seed():
    f = compile_whole(lambda x: (F.dropout(x, 0.25), F.dropout(x, 0.25), torch.randn_like(x)))
    x = torch.ones(4000, requires_grad=True)
    first, again, later = ((seed and torch.manual_seed(seed), f(x))[1] for seed in (1, 1, None))
    assert_close(first, again)
    assert not first[0].equal(first[1]) and not first[0].equal(later[0])
    assert abs((first[0] == 0).double().mean() - 0.25) < 0.03 and abs(first[2].std() - 1) < 0.05
    # This backward has other cotangents than were expected, so it draws the numbers again.
    assert_close(torch.autograd.grad(first[1].sum(), x)[0], first[1])
    assert_close(torch.autograd.grad(later[0].sum(), x, create_graph=True)[0], later[0])


def test_autocast():
    layer = nn.Linear(4, 3).float()
    with torch.autocast("cpu", torch.bfloat16):
        compare(nn.Sequential(layer, nn.GELU()), X.float(), rtol=5e-2, atol=5e-2)


def test_an_op_without_a_counterpart_runs_in_pytorch():
    f = lambda x, y: torch.mode(x.sin() * y).values.exp() + y[:, 0]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        compare(f, X, Y, order=2)
    (warning,) = [str(w.message) for w in caught if w.category is ad.CompileWarning]
    assert f"backend.py:{f.__code__.co_firstlineno}: cannot import aten.mode.default" in warning, warning


def test_errors_at_run_time():
    raises(ad.CallError, r"backend.py:\d+.*out of range", compile_whole(lambda i: F.embedding(i, X)), torch.tensor([-1]))
    raises(torch.linalg.LinAlgError, "not positive definite", compile_whole(lambda a: torch.linalg.cholesky(a)), -torch.eye(2))


run_tests(globals())
