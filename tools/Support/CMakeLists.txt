add_autodiff_library(AutodiffToolSupport Tool.cpp)
target_include_directories(AutodiffToolSupport PUBLIC .)
