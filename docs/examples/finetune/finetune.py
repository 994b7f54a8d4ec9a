# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Fine-tunes distilgpt2 on a text from a C program, and loads the result back into PyTorch."""

import argparse
import subprocess
from pathlib import Path
from typing import Any

import torch
from mlir_autodiff import from_torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

LENGTH = 64


class Loss(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__()
        self.net = AutoModelForCausalLM.from_pretrained(name, use_cache=False)

    def forward(self, tokens: Any) -> Any:
        return self.net(input_ids=tokens, labels=tokens).loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("folder", type=Path, help="where the program and the weights go")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    tokens = AutoTokenizer.from_pretrained(options.model).encode(
        options.text.read_text("utf-8-sig")
    )
    if len(tokens) < LENGTH:
        parser.exit(1, f"error: {options.text} has fewer than {LENGTH} tokens\n")
    batches = torch.tensor(tokens).unfold(0, LENGTH, LENGTH)[: options.steps].contiguous()
    options.folder.mkdir(exist_ok=True)
    batches.numpy().tofile(options.folder / "tokens")

    model = Loss(options.model).train()
    from_torch.export_training(
        options.folder / "step", model, torch.optim.AdamW(model.parameters(), 1e-4), batches[:1],
        max_norm=1, schedule=lambda step: 1 - step / options.steps,
    )  # fmt: skip
    source = str(Path(__file__).with_name("train.c").resolve())
    for command in [
        ["autodiff-compile", "step.mlir", "-o", "step.so"],
        ["cc", "-O2", "-I.", source, "./step.so", "-o", "train"],
        ["./train", "step.safetensors", "tokens", str(LENGTH)],
    ]:
        subprocess.run(command, cwd=options.folder, check=True)

    with torch.no_grad():
        before = model.eval()(batches)
        model.load_state_dict(load_file(options.folder / "step.safetensors"), strict=False)
        print(
            f"In PyTorch, the loss on the text has gone from {before:.2f} to {model(batches):.2f}."
        )


if __name__ == "__main__":
    main()
