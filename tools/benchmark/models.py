# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Fine-tunes pretrained PyTorch models under the back end, beside eager PyTorch and Inductor.

It fails if the losses part from those of eager PyTorch.
"""

import argparse
import copy
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

STEPS, TOLERANCE = 20, 0.01
Task = tuple[Any, Callable[[Any, int], Any]]
"""A model, and the loss of a step."""


def resnet18() -> Task:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=10).train()
    images, labels = torch.randn(4, 8, 3, 128, 128), torch.randint(10, (4, 8))
    return model, lambda f, i: torch.nn.functional.cross_entropy(f(images[i % 4]), labels[i % 4])


def distilgpt2() -> Task:
    """Without dropout, whose numbers would differ."""
    name, text = "distilbert/distilgpt2", (Path(__file__).parents[2] / "LICENSE").read_text()
    tokens = torch.tensor(AutoTokenizer.from_pretrained(name).encode(text)).unfold(0, 128, 64)
    batches = [row[None].clone() for row in tokens]
    model = AutoModelForCausalLM.from_pretrained(name, use_cache=False).eval()
    return model, lambda f, i: f(input_ids=batches[i], labels=batches[i]).loss


def train(task: Task, backend: str | None) -> tuple[list[float], list[float]]:
    """The loss of each step, and its seconds without the optimizer."""
    torch._dynamo.reset()
    model = copy.deepcopy(task[0])
    call = torch.compile(model, backend=backend) if backend else model
    optimizer, losses, times = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9), [], []
    for step in range(STEPS):
        optimizer.zero_grad()
        start = time.perf_counter()
        loss = task[1](call, step)
        loss.backward()
        times.append(time.perf_counter() - start)
        optimizer.step()
        losses.append(loss.item())
    return losses, times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-inductor", action="store_true")
    backends = ["autodiff", None, *["inductor"] * (not parser.parse_args().no_inductor)]
    print("| Model | Losses | Largest difference | Back end | First step, s | Step, ms |")
    print("|---|--:|--:|---|--:|--:|")
    for make in resnet18, distilgpt2:
        torch.manual_seed(0)
        task = make()
        with tempfile.TemporaryDirectory() as cache:
            os.environ.update(AUTODIFF_CACHE_DIR="", TORCHINDUCTOR_CACHE_DIR=cache)
            runs = {backend: train(task, backend) for backend in backends}
        for backend, (losses, times) in runs.items():
            error = max(abs(a / b - 1) for a, b in zip(losses, runs[None][0], strict=True))
            cells = f"{losses[0]:.3f}, {losses[-1]:.3f} | {error:.0e} | {backend or 'eager'}"
            step = 1000 * statistics.median(times)
            print(f"| {make.__name__} | {cells} | {times[0]:.1f} | {step:.0f} |")
            if backend == "autodiff" and not error < TOLERANCE:
                sys.exit(f"error: the losses of {make.__name__} differ from eager PyTorch's")


if __name__ == "__main__":
    main()
