# RUN: %python %s
"""An active value that no rule can follow is an error at its op, never a zero."""

import numpy as np
from harness import expect_error

for body, message, culprit in [
    (
        """%h = arith.truncf %x : tensor<2xf32> to tensor<2xf16>
        %b = arith.bitcast %h : tensor<2xf16> to tensor<2xbf16>
        %y = arith.extf %b : tensor<2xbf16> to tensor<2xf32>""",
        "'arith.bitcast' op has no gradient rule",
        "arith.bitcast",
    ),
    (
        """%two = arith.constant dense<2> : tensor<1xindex>
        %shape = tensor.cast %two : tensor<1xindex> to tensor<?xindex>
        %any = tensor.reshape %x(%shape) : (tensor<2xf32>, tensor<?xindex>) -> tensor<*xf32>
        %e = math.exp %any : tensor<*xf32>
        %y = tensor.cast %e : tensor<*xf32> to tensor<2xf32>""",
        r"active value of type 'tensor<\*xf32>'",
        "tensor.cast %e",
    ),
    (
        """%m = memref.alloc() : memref<f32>
        %y = linalg.map ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>) (%v: f32, %old: f32) {
          memref.store %v, %m[] : memref<f32>
          %w = memref.load %m[] : memref<f32>
          linalg.yield %w : f32
        }""",
        "puts an active value in memory",
        "memref.store",
    ),
    (
        """%y = linalg.map ins(%x : tensor<2xf32>) outs(%x : tensor<2xf32>) (%v: f32, %old: f32) {
          %w = llvm.fneg %v : f32
          linalg.yield %w : f32
        }""",
        "'llvm.fneg' op has no gradient rule",
        "llvm.fneg",
    ),
]:
    source = f"""func.func @main(%x: tensor<2xf32>) -> f32 {{
        %zero = arith.constant 0 : index
        {body}
        %r = tensor.extract %y[%zero] : tensor<2xf32>
        return %r : f32
    }}"""
    expect_error(source, [np.float32([1, 2])], message, at=culprit, flags=["--grad"])
