add_autodiff_tool(autodiff-run autodiff-run.cpp LINK AutodiffExecution AutodiffToolSupport)
