add_autodiff_tool(autodiff-lsp-server autodiff-lsp-server.cpp)
