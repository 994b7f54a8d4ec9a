// Fits the four rates of the Lotka-Volterra equations to observed populations,
// by differentiating through a Runge-Kutta solver. ode.py gives it its data.
//
// Only upstream's ops are differentiated here.

!state = tensor<2xf64>
!rates = tensor<4xf64>
!observations = tensor<?x2xf64>

// prey' = prey (a - b predators), and predators' = predators (d prey - c).
func.func private @slope(%state: !state, %rates: !rates) -> !state {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %prey = tensor.extract %state[%c0] : !state
  %predators = tensor.extract %state[%c1] : !state
  %a = tensor.extract %rates[%c0] : !rates
  %b = tensor.extract %rates[%c1] : !rates
  %c = tensor.extract %rates[%c2] : !rates
  %d = tensor.extract %rates[%c3] : !rates
  %eaten = arith.mulf %b, %predators : f64
  %fed = arith.mulf %d, %prey : f64
  %0 = arith.subf %a, %eaten : f64
  %1 = arith.subf %fed, %c : f64
  %growth = tensor.from_elements %0, %1 : !state
  %slope = arith.mulf %state, %growth : !state
  return %slope : !state
}

// %state + %fraction * %h * %slope
func.func private @move(%state: !state, %fraction: f64, %h: f64, %slope: !state) -> !state {
  %0 = arith.mulf %fraction, %h : f64
  %1 = tensor.splat %0 : !state
  %2 = math.fma %1, %slope, %state : !state
  return %2 : !state
}

// One step of the classical fourth-order method.
func.func private @step(%y: !state, %rates: !rates, %h: f64) -> !state {
  %whole = arith.constant 1.0 : f64
  %half = arith.constant 0.5 : f64
  %third = arith.constant 0.33333333333333333 : f64
  %sixth = arith.constant 0.16666666666666667 : f64
  %k1 = call @slope(%y, %rates) : (!state, !rates) -> !state
  %y2 = call @move(%y, %half, %h, %k1) : (!state, f64, f64, !state) -> !state
  %k2 = call @slope(%y2, %rates) : (!state, !rates) -> !state
  %y3 = call @move(%y, %half, %h, %k2) : (!state, f64, f64, !state) -> !state
  %k3 = call @slope(%y3, %rates) : (!state, !rates) -> !state
  %y4 = call @move(%y, %whole, %h, %k3) : (!state, f64, f64, !state) -> !state
  %k4 = call @slope(%y4, %rates) : (!state, !rates) -> !state
  %ends = arith.addf %k1, %k4 : !state
  %middles = arith.addf %k2, %k3 : !state
  %0 = call @move(%y, %sixth, %h, %ends) : (!state, f64, f64, !state) -> !state
  %1 = call @move(%0, %third, %h, %middles) : (!state, f64, f64, !state) -> !state
  return %1 : !state
}

// The sum of squared errors in the logarithms of the populations, which are
// observed once in every %interval. The rates are logarithms too, so that they
// stay positive.
func.func @misfit(%log_rates: !rates, %start: !state, %observed: !observations,
                  %interval: f64) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %substeps = arith.constant 10 : index
  %tenth = arith.constant 0.1 : f64
  %zeros = arith.constant dense<0.0> : !state
  %h = arith.mulf %interval, %tenth : f64
  %rates = math.exp %log_rates : !rates
  %count = tensor.dim %observed, %c0 : !observations

  %last, %squares = scf.for %i = %c0 to %count step %c1
      iter_args(%state = %start, %sum = %zeros) -> (!state, !state) {
    %later = scf.for %j = %c0 to %substeps step %c1 iter_args(%y = %state) -> !state {
      %next = func.call @step(%y, %rates, %h) : (!state, !rates, f64) -> !state
      scf.yield %next : !state
    }
    %seen = tensor.extract_slice %observed[%i, 0] [1, 2] [1, 1] : !observations to !state
    %ratio = arith.divf %later, %seen : !state
    %error = math.log %ratio : !state
    %added = math.fma %error, %error, %sum : !state
    scf.yield %later, %added : !state, !state
  }
  %of_prey = tensor.extract %squares[%c0] : !state
  %of_predators = tensor.extract %squares[%c1] : !state
  %misfit = arith.addf %of_prey, %of_predators : f64
  return %misfit : f64
}

// Gradient descent with momentum. Returns the rates, and the misfit before
// each iteration.
func.func @main(%guess: !rates, %start: !state, %observed: !observations, %interval: f64,
                %iterations: index) -> (!rates, tensor<?xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %at_rest = arith.constant dense<0.0> : !rates
  %momentum = arith.constant dense<0.98> : !rates
  %minus_rate = arith.constant dense<-6.0e-4> : !rates
  %log_guess = math.log %guess : !rates
  %no_misfits = tensor.empty(%iterations) : tensor<?xf64>

  %fit:3 = scf.for %i = %c0 to %iterations step %c1
      iter_args(%log_rates = %log_guess, %velocity = %at_rest, %misfits = %no_misfits)
      -> (!rates, !rates, tensor<?xf64>) {
    %misfit, %gradient = autodiff.grad @misfit(%log_rates, %start, %observed, %interval), wrt = [0]
        : (!rates, !state, !observations, f64) -> (f64, !rates)
    %0 = math.fma %momentum, %velocity, %gradient : !rates
    %1 = math.fma %minus_rate, %0, %log_rates : !rates
    %2 = tensor.insert %misfit into %misfits[%i] : tensor<?xf64>
    scf.yield %1, %0, %2 : !rates, !rates, tensor<?xf64>
  }
  %rates = math.exp %fit#0 : !rates
  return %rates, %fit#2 : !rates, tensor<?xf64>
}
