# This ships inside users' libraries, so it links neither LLVM nor the C++ library.
add_library(AutodiffRuntime STATIC
  Arena.cpp
  Call.cpp
  Contract.cpp
  Runtime.cpp
  ThreadPool.cpp
)
target_compile_options(AutodiffRuntime PRIVATE -O3 -fno-rtti)

find_package(Threads REQUIRED)
target_link_libraries(AutodiffRuntime PUBLIC Threads::Threads)
