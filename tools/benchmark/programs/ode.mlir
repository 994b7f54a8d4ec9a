// The Lorenz 96 system, through 1000 steps of the classical Runge-Kutta method.

!state = tensor<256xf64>

func.func private @slope(%y: !state, %force: !state) -> !state {
  %ahead = autodiff.roll %y, shifts = [-1], axes = [0] : !state
  %behind = autodiff.roll %y, shifts = [1], axes = [0] : !state
  %two_behind = autodiff.roll %y, shifts = [2], axes = [0] : !state
  %0 = autodiff.sub %ahead, %two_behind : !state
  %1 = autodiff.mul %0, %behind : !state
  %2 = autodiff.sub %1, %y : !state
  %3 = autodiff.add %2, %force : !state
  return %3 : !state
}

// %y + %h * %k
func.func private @move(%y: !state, %h: f64, %k: !state) -> !state {
  %0 = autodiff.mul %h, %k : f64, !state
  %1 = autodiff.add %y, %0 : !state
  return %1 : !state
}

func.func @loss(%start: !state, %force: !state) -> tensor<f64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %steps = arith.constant 1000 : index
  %two = arith.constant 2.0 : f64
  %six = arith.constant 6.0 : f64
  %h = arith.constant 0.001 : f64
  %half = arith.divf %h, %two : f64
  %sixth = arith.divf %h, %six : f64
  %end = scf.for %i = %c0 to %steps step %c1 iter_args(%y = %start) -> !state {
    %k1 = func.call @slope(%y, %force) : (!state, !state) -> !state
    %y2 = func.call @move(%y, %half, %k1) : (!state, f64, !state) -> !state
    %k2 = func.call @slope(%y2, %force) : (!state, !state) -> !state
    %y3 = func.call @move(%y, %half, %k2) : (!state, f64, !state) -> !state
    %k3 = func.call @slope(%y3, %force) : (!state, !state) -> !state
    %y4 = func.call @move(%y, %h, %k3) : (!state, f64, !state) -> !state
    %k4 = func.call @slope(%y4, %force) : (!state, !state) -> !state
    %ends = autodiff.add %k1, %k4 : !state
    %middles = autodiff.add %k2, %k3 : !state
    %sum = func.call @move(%ends, %two, %middles) : (!state, f64, !state) -> !state
    %next = func.call @move(%y, %sixth, %sum) : (!state, f64, !state) -> !state
    scf.yield %next : !state
  }
  %0 = autodiff.square %end : !state
  %loss = autodiff.reduce_mean %0 : !state
  return %loss : tensor<f64>
}
