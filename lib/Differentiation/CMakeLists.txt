add_autodiff_layer(AutodiffDifferentiationObjects
  Accumulators.cpp
  Activity.cpp
  Branches.cpp
  Calls.cpp
  CarriedCotangents.cpp
  Checkpoints.cpp
  Conditional.cpp
  Cotangents.cpp
  Interfaces.cpp
  Limits.cpp
  Linearity.cpp
  Loops.cpp
  MinCut.cpp
  Partials.cpp
  Precision.cpp
  Program.cpp
  Pullback.cpp
  Recursion.cpp
  Requests.cpp
  ReversePass.cpp
  SplitBlock.cpp
  Sweep.cpp
  Tape.cpp
  Val.cpp

  DEPENDS Transforms
)
