// A two-layer graph convolutional network (Kipf and Welling, 2017), trained with
// dropout and Adam. graph.py gives it its data.

#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
!sparse = tensor<?x?xf32, #CSR>
!matrix = tensor<?x?xf32>
!labels = tensor<?xi64>

// Zeroes each element with probability %rate, and scales the others up.
func.func private @dropout(%x: tensor<?xf32>, %rate: f32, %key: i64) -> tensor<?xf32> {
  %one = arith.constant 1.0 : f32
  %kept = arith.subf %one, %rate : f32
  %shape = autodiff.shape_of %x : tensor<?xf32>
  %p = autodiff.broadcast_to %kept, %shape : f32, tensor<1xi64>
  %mask = autodiff.bernoulli %p, %key : tensor<?xf32>, i64
  %0 = autodiff.mul %x, %mask : tensor<?xf32>
  %1 = autodiff.div %0, %kept : tensor<?xf32>, f32
  return %1 : tensor<?xf32>
}

// graph @ relu(graph @ words @ w1) @ w2
func.func private @scores(%w1: !matrix, %w2: !matrix, %graph: !sparse, %words: !sparse,
                          %rate: f32, %key: i64) -> !matrix {
  %values = autodiff.sparse_values %words : !sparse
  %thinned = call @dropout(%values, %rate, %key) : (tensor<?xf32>, f32, i64) -> tensor<?xf32>
  %input = autodiff.with_values %words, %thinned : !sparse, tensor<?xf32>
  %0 = autodiff.sparse_matmul %input, %w1 : !sparse, !matrix
  %1 = autodiff.sparse_matmul %graph, %0 : !sparse, !matrix
  %hidden = autodiff.relu %1 : !matrix

  %all = arith.constant dense<-1> : tensor<1xi64>
  %flat = autodiff.reshape %hidden, %all : !matrix, tensor<1xi64>
  %other_key = autodiff.neg %key : i64
  %2 = call @dropout(%flat, %rate, %other_key) : (tensor<?xf32>, f32, i64) -> tensor<?xf32>
  %shape = autodiff.shape_of %hidden : !matrix
  %3 = autodiff.reshape %2, %shape : tensor<?xf32>, tensor<2xi64>
  %4 = autodiff.matmul %3, %w2 : !matrix
  %5 = autodiff.sparse_matmul %graph, %4 : !sparse, !matrix
  return %5 : !matrix
}

// The cross-entropy of the first nodes, which have labels, and weight decay.
func.func private @loss(%w1: !matrix, %w2: !matrix, %graph: !sparse, %words: !sparse,
                        %labels: !labels, %key: i64) -> tensor<f32> {
  %rate = arith.constant 0.5 : f32
  %scores = call @scores(%w1, %w2, %graph, %words, %rate, %key)
      : (!matrix, !matrix, !sparse, !sparse, f32, i64) -> !matrix
  %logs = autodiff.log_softmax %scores : !matrix
  %column = autodiff.expand_dims %labels, axis = 1 : !labels
  %picked = autodiff.take_along_axis %logs, %column, axis = 1 : !matrix, tensor<?x1xi64>
  %fit = autodiff.reduce_mean %picked : tensor<?x1xf32>

  %half_decay = arith.constant 2.5e-4 : f32
  %squares = autodiff.square %w1 : !matrix
  %size = autodiff.reduce_sum %squares : !matrix
  %penalty = autodiff.mul %half_decay, %size : f32, tensor<f32>
  %loss = autodiff.sub %penalty, %fit : tensor<f32>
  return %loss : tensor<f32>
}

// Step %t of Adam, from 1. %m and %v are the moving means of %g and of its square.
func.func private @adam(%w: !matrix, %m: !matrix, %v: !matrix, %g: !matrix, %t: f32)
    -> (!matrix, !matrix, !matrix) {
  %one = arith.constant 1.0 : f32
  %beta1 = arith.constant 0.9 : f32
  %beta2 = arith.constant 0.999 : f32
  %epsilon = arith.constant 1.0e-8 : f32
  %minus_rate = arith.constant -0.01 : f32
  %square = autodiff.square %g : !matrix
  %next_m = autodiff.lerp %g, %m, %beta1 : !matrix, !matrix, f32
  %next_v = autodiff.lerp %square, %v, %beta2 : !matrix, !matrix, f32

  %0 = math.powf %beta1, %t : f32
  %1 = math.powf %beta2, %t : f32
  %weight_m = arith.subf %one, %0 : f32
  %weight_v = arith.subf %one, %1 : f32
  %step = arith.divf %minus_rate, %weight_m : f32
  %2 = autodiff.div %next_v, %weight_v : !matrix, f32
  %3 = autodiff.sqrt %2 : !matrix
  %spread = autodiff.add %3, %epsilon : !matrix, f32
  %next_w = autodiff.addcdiv %w, %next_m, %spread, %step : !matrix, !matrix, !matrix, f32
  return %next_w, %next_m, %next_v : !matrix, !matrix, !matrix
}

// Trains from the given weights, and returns the class of every node.
func.func @main(%start1: !matrix, %start2: !matrix, %graph: !sparse, %words: !sparse,
                %labels: !labels, %epochs: i64, %first_key: i64) -> !labels {
  %c1 = arith.constant 1 : i64
  %end = arith.addi %epochs, %c1 : i64
  %zeros1 = autodiff.zeros_like %start1 : !matrix
  %zeros2 = autodiff.zeros_like %start2 : !matrix
  %trained:6 = scf.for %epoch = %c1 to %end step %c1
      iter_args(%w1 = %start1, %m1 = %zeros1, %v1 = %zeros1,
                %w2 = %start2, %m2 = %zeros2, %v2 = %zeros2)
      -> (!matrix, !matrix, !matrix, !matrix, !matrix, !matrix) : i64 {
    %key = arith.addi %first_key, %epoch : i64
    %loss, %g1, %g2 = autodiff.grad @loss(%w1, %w2, %graph, %words, %labels, %key), wrt = [0, 1]
        : (!matrix, !matrix, !sparse, !sparse, !labels, i64) -> (tensor<f32>, !matrix, !matrix)
    %t = arith.sitofp %epoch : i64 to f32
    %a:3 = func.call @adam(%w1, %m1, %v1, %g1, %t)
        : (!matrix, !matrix, !matrix, !matrix, f32) -> (!matrix, !matrix, !matrix)
    %b:3 = func.call @adam(%w2, %m2, %v2, %g2, %t)
        : (!matrix, !matrix, !matrix, !matrix, f32) -> (!matrix, !matrix, !matrix)
    scf.yield %a#0, %a#1, %a#2, %b#0, %b#1, %b#2
        : !matrix, !matrix, !matrix, !matrix, !matrix, !matrix
  }
  %none = arith.constant 0.0 : f32
  %scores = call @scores(%trained#0, %trained#3, %graph, %words, %none, %first_key)
      : (!matrix, !matrix, !sparse, !sparse, f32, i64) -> !matrix
  %classes = autodiff.argmax %scores, axis = 1 : !matrix
  return %classes : !labels
}
