add_autodiff_layer(AutodiffConversionAutodiffToKernel
  AutodiffToKernel.cpp
  ComplexOps.cpp
  ElementwiseOps.cpp
  FactorizationOps.cpp
  FlattenEntries.cpp
  FourierOps.cpp
  GradientOps.cpp
  IndexingOps.cpp
  LinearAlgebraOps.cpp
  Lowering.cpp
  NetworkOps.cpp
  RandomOps.cpp
  ReductionOps.cpp
  SequenceOps.cpp
  ShapeOps.cpp
  Sparse.cpp
  SparseEncodings.cpp
  SparseGenerics.cpp
  SparseOps.cpp
  SparsePatterns.cpp
  SparsityOps.cpp
  SpecialOps.cpp
  SplitAggregates.cpp
  StatisticsOps.cpp

  DEPENDS Raising Conversion Kernel/Math Runtime
)
