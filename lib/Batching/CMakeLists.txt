add_autodiff_layer(AutodiffBatching
  AggregateOps.cpp
  Batcher.cpp
  Batching.cpp
  ControlFlow.cpp
  DenseOps.cpp
  Divergence.cpp
  Functions.cpp
  MemberLoops.cpp
  TensorOps.cpp
  Traits.cpp

  DEPENDS Utils
)
