if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "AUTODIFF_SANITIZE needs Clang")
endif()

if(AUTODIFF_SANITIZE STREQUAL address)
  # The two checks that are left out need every library to have been built with them.
  set(sanitizer_flags -fsanitize=address,undefined -fno-sanitize=vptr,function)
  # Python and mlir-opt load our libraries, so the sanitizer's own must be shared.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                  OUTPUT_VARIABLE AUTODIFF_SANITIZER_LIBRARY OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(GET AUTODIFF_SANITIZER_LIBRARY PARENT_PATH sanitizer_folder)
  add_link_options(-shared-libasan LINKER:-rpath,${sanitizer_folder})
elseif(AUTODIFF_SANITIZE STREQUAL thread)
  set(sanitizer_flags -fsanitize=thread)
else()
  message(FATAL_ERROR "AUTODIFF_SANITIZE is '${AUTODIFF_SANITIZE}', but must be address or thread")
endif()
add_compile_options(${sanitizer_flags} -fno-sanitize-recover=all -fno-omit-frame-pointer)
add_link_options(${sanitizer_flags})
