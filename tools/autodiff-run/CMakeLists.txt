add_autodiff_tool(autodiff-run autodiff-run.cpp Profile.cpp LINK AutodiffExecution AutodiffToolSupport)
add_dependencies(autodiff-run AutodiffEmulator)
