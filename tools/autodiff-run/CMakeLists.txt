add_autodiff_tool(autodiff-run autodiff-run.cpp Profile.cpp)
add_dependencies(autodiff-run AutodiffEmulator)
