add_autodiff_tool(autodiff-support-table support-table.cpp)
