add_autodiff_library(AutodiffToolSupport Compilation.cpp Tool.cpp LINK AutodiffExecution)
target_include_directories(AutodiffToolSupport PUBLIC .)
