add_autodiff_layer(AutodiffIR
  Aggregates.cpp
  Annotations.cpp
  ComplexOps.cpp
  Dialect.cpp
  Dim.cpp
  ElementwiseOps.cpp
  FactorizationOps.cpp
  FourierOps.cpp
  GradientOps.cpp
  IndexInference.cpp
  Inference.cpp
  LinearAlgebraOps.cpp
  NetworkOps.cpp
  OpSupport.cpp
  RandomOps.cpp
  ReductionOps.cpp
  SequenceFolds.cpp
  SequenceOps.cpp
  ShapeOps.cpp
  Shapes.cpp
  SparseFormat.cpp
  SparseOps.cpp
  SpecialOps.cpp
  StatisticsOps.cpp

  DEPENDS Support
)
