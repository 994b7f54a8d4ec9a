// The Bratu problem, laplace(u) + rate * exp(u) = 0 on the unit square, with u = 0 on its edge.

!grid = tensor<?x?xf64>

func.func @residual(%u: !grid, %spacing: f64, %rate: f64) -> !grid {
  %zero = arith.constant 0.0 : f64
  %four = arith.constant 4.0 : f64
  %north = autodiff.pad %u, %zero, low = [1, 0], high = [-1, 0] : !grid, f64
  %south = autodiff.pad %u, %zero, low = [-1, 0], high = [1, 0] : !grid, f64
  %west = autodiff.pad %u, %zero, low = [0, 1], high = [0, -1] : !grid, f64
  %east = autodiff.pad %u, %zero, low = [0, -1], high = [0, 1] : !grid, f64
  %vertical = autodiff.add %north, %south : !grid
  %horizontal = autodiff.add %west, %east : !grid
  %around = autodiff.add %vertical, %horizontal : !grid
  %centre = autodiff.mul %u, %four : !grid, f64
  %diffusion = autodiff.sub %centre, %around : !grid

  %area = arith.mulf %spacing, %spacing : f64
  %weight = arith.mulf %area, %rate : f64
  %growth = autodiff.exp %u : !grid
  %source = autodiff.mul %growth, %weight : !grid, f64
  %r = autodiff.sub %diffusion, %source : !grid
  return %r : !grid
}
