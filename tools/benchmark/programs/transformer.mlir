// A transformer block with four heads, on 8 sequences of 128 tokens.

!tokens = tensor<8x128x256xf32>
!statistic = tensor<8x128x1xf32>
!split = tensor<8x128x4x64xf32>
!heads = tensor<8x4x128x64xf32>
!attention = tensor<8x4x128x128xf32>
!wide = tensor<8x128x1024xf32>
!square = tensor<256x256xf32>

func.func private @normalize(%x: !tokens) -> !tokens {
  %epsilon = arith.constant 1.0e-5 : f32
  %mean = autodiff.reduce_mean %x, axes = [-1], keep_dims : !tokens
  %centered = autodiff.sub %x, %mean : !tokens, !statistic
  %0 = autodiff.square %centered : !tokens
  %variance = autodiff.reduce_mean %0, axes = [-1], keep_dims : !tokens
  %1 = autodiff.add %variance, %epsilon : !statistic, f32
  %2 = autodiff.rsqrt %1 : !statistic
  %3 = autodiff.mul %centered, %2 : !tokens, !statistic
  return %3 : !tokens
}

func.func private @project(%x: !tokens, %w: !square) -> !heads {
  %shape = arith.constant dense<[8, 128, 4, 64]> : tensor<4xi64>
  %0 = autodiff.matmul %x, %w : !tokens, !square
  %1 = autodiff.reshape %0, %shape : !tokens, tensor<4xi64> -> !split
  %2 = autodiff.transpose %1, permutation = [0, 2, 1, 3] : !split
  return %2 : !heads
}

func.func @loss(%x: !tokens, %wq: !square, %wk: !square, %wv: !square, %wo: !square,
                %w1: tensor<256x1024xf32>, %w2: tensor<1024x256xf32>) -> tensor<f32> {
  %scale = arith.constant 0.125 : f32
  %shape = arith.constant dense<[8, 128, 256]> : tensor<3xi64>
  %h = call @normalize(%x) : (!tokens) -> !tokens
  %q = call @project(%h, %wq) : (!tokens, !square) -> !heads
  %k = call @project(%h, %wk) : (!tokens, !square) -> !heads
  %v = call @project(%h, %wv) : (!tokens, !square) -> !heads
  %0 = autodiff.matmul %q, %k, adjoint_b : !heads
  %1 = autodiff.mul %0, %scale : !attention, f32
  %2 = autodiff.softmax %1 : !attention
  %3 = autodiff.matmul %2, %v : !attention, !heads
  %4 = autodiff.transpose %3, permutation = [0, 2, 1, 3] : !heads
  %5 = autodiff.reshape %4, %shape : !split, tensor<3xi64> -> !tokens
  %6 = autodiff.matmul %5, %wo : !tokens, !square
  %y = autodiff.add %x, %6 : !tokens

  %7 = call @normalize(%y) : (!tokens) -> !tokens
  %8 = autodiff.matmul %7, %w1 : !tokens, tensor<256x1024xf32>
  %9 = autodiff.gelu %8 : !wide
  %10 = autodiff.matmul %9, %w2 : !wide, tensor<1024x256xf32>
  %z = autodiff.add %y, %10 : !tokens

  %11 = autodiff.square %z : !tokens
  %loss = autodiff.reduce_mean %11 : !tokens
  return %loss : tensor<f32>
}
