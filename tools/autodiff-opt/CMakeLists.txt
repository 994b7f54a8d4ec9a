add_autodiff_tool(autodiff-opt autodiff-opt.cpp)
