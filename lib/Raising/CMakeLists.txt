add_autodiff_layer(AutodiffRaising
  Aliases.cpp
  Borders.cpp
  BufferUses.cpp
  Buffers.cpp
  Cells.cpp
  ControlFlow.cpp
  Encodings.cpp
  Functions.cpp
  Nests.cpp
  RaisePass.cpp
  Statements.cpp
  Tosa.cpp
  VectorAccesses.cpp
  Vectors.cpp
  Views.cpp

  DEPENDS Transforms
)
