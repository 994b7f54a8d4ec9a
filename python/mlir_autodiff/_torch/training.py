# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Writes a whole step of training as one function, which updates its state in place."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from ..builder import Module, Value
from ..builder.arithmetic import stop_gradient
from .export import Recording, as_argument, refuse_hooks, reporting, unwrap
from .graph import Unsupported
from .importer import SEED, Importer, Values
from .segments import Segment

STEP, KEY = "optimizer.step", "optimizer.seed"
# No step has this many ops that draw random numbers, so their keys all differ.
KEYS_PER_STEP = 2**32


def list_moments(optimizer: Any, group: dict[str, Any]) -> list[str]:
    """What the optimizer keeps for each parameter, by PyTorch's names."""
    if type(optimizer) is torch.optim.SGD:
        return ["momentum_buffer"] * bool(group["momentum"])
    if type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW):
        raise Unsupported(
            f"its optimizer is {type(optimizer).__name__}, and not SGD, Adam or AdamW"
        )
    return ["exp_avg", "exp_avg_sq", *["max_exp_avg_sq"] * group["amsgrad"]]


def update(
    group: dict[str, Any], rate: Any, step: Any, x: Any, gradient: Any, moments: Sequence[Any]
) -> None:
    """The formulas are those of the documentation of `torch.optim`. `step` counts from 1."""
    gradient, decay = -gradient if group["maximize"] else gradient, group["weight_decay"]
    if decay and group.get("decoupled_weight_decay"):
        x.mul_(1 - rate * decay)
    elif decay:
        gradient = gradient + decay * x
    if "betas" in group:
        (first, second), (mean, squares, *largest) = map(float, group["betas"]), moments
        mean.mul_(first).add_(gradient, alpha=1 - first)
        squares.mul_(second).add_(gradient * gradient, alpha=1 - second)
        if largest:
            squares = largest[0].copy_(largest[0].maximum(squares))
        gradient = mean / (squares.sqrt() / (1 - second**step).sqrt() + group["eps"])
        rate = rate / (1 - first**step)
    elif moments:
        weight = torch.where(step == 1, step, 1 - group["dampening"])
        velocity = moments[0].mul_(group["momentum"]).add_(gradient * weight)
        gradient = gradient + group["momentum"] * velocity if group["nesterov"] else velocity
    x.sub_(rate * gradient)


class Step:
    """The model and the optimizer, each recorded on its own. A `grad` joins them."""

    def __init__(
        self, model: Any, optimizer: Any, inputs: Sequence[Any], shapes: Sequence[Any]
    ) -> None:
        refuse_hooks(model)
        self.inputs, self.weights = (
            inputs,
            dict(model.named_parameters()) | dict(model.named_buffers()),
        )
        groups = {x: group for group in optimizer.param_groups for x in group["params"]}
        is_varied = [False] * len(inputs) + [
            x in groups and x.requires_grad for x in self.weights.values()
        ]

        def call(*fakes: Any) -> Any:
            return torch.func.functional_call(
                model,
                dict(zip(self.weights, fakes[len(inputs) :], strict=True)),
                fakes[: len(inputs)],
            )

        self.model = Recording(call, [*inputs, *self.weights.values()], shapes, is_varied)
        if (
            not self.model.outputs
            or self.model.outputs[0].sizes
            or not self.model.outputs[0].is_active
        ):
            raise Unsupported(
                "its first result is no scalar that depends on the optimizer's parameters"
            )
        # As in PyTorch, a parameter that the loss does not reach is left alone.
        segment = Segment(self.model.nodes, {self.model.outputs[0]})
        reached = {segment.inputs[i] for i in segment.find_sources((0,))}
        pairs = zip(self.weights.items(), self.model.inputs[len(inputs) :], strict=True)
        self.groups = {name: groups[x] for (name, x), variable in pairs if variable in reached}
        self.state, self.moments = dict(self.weights), dict[str, list[str]]()
        count = 0
        for name, group in self.groups.items():
            x = self.weights[name]
            if x.is_complex():
                raise Unsupported(f"the parameter {name} is complex")
            known, kinds = optimizer.state.get(x, {}), list_moments(optimizer, group)
            self.moments[name] = [f"optimizer.{kind}.{name}" for kind in kinds]
            self.state.update(
                (f"optimizer.{kind}.{name}", known.get(kind, torch.zeros_like(x))) for kind in kinds
            )
            count = max(count, int(known.get("step", bool(known))))
        self.state |= {STEP: torch.tensor(count), KEY: torch.randint(2**62, ())}

    def record_optimizer(
        self, max_norm: float | None, schedule: Callable[[Any], Any] | None
    ) -> Recording:
        """It takes the state and then the gradients."""

        def run(*fakes: Any) -> None:
            state, gradients = dict(zip(self.state, fakes, strict=False)), fakes[len(self.state) :]
            factor = schedule(state[STEP].double()) if schedule else 1
            step = state[STEP].add_(1).double()
            state[KEY].add_(KEYS_PER_STEP)
            if max_norm is not None:
                norm = (
                    torch.stack(
                        [
                            x.to(torch.promote_types(x.dtype, torch.float32))
                            .square()
                            .sum()
                            .double()
                            for x in gradients
                        ]
                    )
                    .sum()
                    .sqrt()
                )
                gradients = tuple(x * (max_norm / (norm + 1e-6)).clamp(max=1) for x in gradients)
            for (name, group), gradient in zip(self.groups.items(), gradients, strict=True):
                update(
                    group,
                    float(group["lr"]) * factor,
                    step,
                    state[name],
                    gradient,
                    [state[x] for x in self.moments[name]],
                )

        examples = [*self.state.values(), *(self.weights[name] for name in self.groups)]
        return Recording(run, examples, [], [False] * len(examples))

    def write(self, optimizer: Recording) -> str:
        importer, model, count = Importer(self.model.formulas), self.model, len(self.inputs)
        module, names = importer.module, list(self.state)

        def find_loss(values: Values) -> list[Value]:
            importer.run(model.nodes, values, 1)
            model.check_assumptions(module)
            loss, *others = (values[x] for x in [*model.outputs, *model.changes.values()])
            return [loss, *map(stop_gradient, others)]

        def body(*arguments: Value) -> list[Value]:
            buffers = arguments[count:]
            state = [*map(read_buffer, buffers)]
            importer.symbols[SEED] = state[names.index(KEY)]
            given = [*map(unwrap, arguments[:count]), *state[: len(self.weights)]]
            callee, operands = importer.outline(
                dict(zip(model.inputs, given, strict=True)), find_loss
            )
            wrt = [count + names.index(name) for name in self.groups]
            made = module.op(
                "autodiff.grad",
                operands,
                [*callee.results, *(given[i].type for i in wrt)],
                callee=callee,
                wrt=wrt,
            )
            changed = {
                i - count: x
                for i, x in zip(model.changes, made[len(model.outputs) :], strict=False)
                if i >= count
            }
            state = [changed.get(i, x) for i, x in enumerate(state)]
            values = dict(zip(optimizer.inputs, [*state, *made[-len(wrt) :]], strict=True))
            importer.run(optimizer.nodes, values, 0)
            for i, x in (changed | {i: values[x] for i, x in optimizer.changes.items()}).items():
                write_buffer(buffers[i], x)
            return [*map(module.as_tensor, made[: len(model.outputs)])]

        types = [as_argument(module, x.type) for x in model.inputs[:count]]
        types += [as_buffer(module, x.type) for x in optimizer.inputs[: len(names)]]
        module.function(body, types, "step", [""] * count + names)
        return str(module)


def as_buffer(module: Module, type: Any) -> Value:
    return Value(module, type, spelling=type.spell_tensor().replace("tensor", "memref", 1))


def read_buffer(buffer: Value) -> Value:
    module, tensor = buffer.module, buffer.type.spell_tensor()
    text = f"bufferization.to_tensor {buffer.name} restrict : {buffer.spelling} to {tensor}"
    return unwrap(module.emit(text, [as_argument(module, buffer.type)])[0])


def write_buffer(buffer: Value, x: Value) -> None:
    module = buffer.module
    source = module.refer(module.as_tensor(x))
    text = f"bufferization.materialize_in_destination {source} in writable {buffer.name}"
    module.emit(f"{text} : ({x.type.spell_tensor()}, {buffer.spelling}) -> ()")


def write_step(
    path: str,
    model: Any,
    optimizer: Any,
    inputs: Sequence[Any],
    shapes: Sequence[Any],
    max_norm: float | None,
    schedule: Callable[[Any], Any] | None,
) -> None:
    with reporting():
        step = Step(model, optimizer, inputs, shapes)
        text = step.write(step.record_optimizer(max_norm, schedule))
    state = {
        name: x.detach().clone(memory_format=torch.contiguous_format)
        for name, x in step.state.items()
    }
    files = {f"{path}.mlir": text.encode(), f"{path}.safetensors": save(state)}
    # Neither file is replaced until both are whole.
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
        for name, contents in files.items():
            Path(folder, Path(name).name).write_bytes(contents)
        for name in files:
            os.replace(Path(folder, Path(name).name), name)
