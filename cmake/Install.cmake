# What `cmake --install` copies, and the packages that `cpack` makes of it.
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/autodiff)

install(TARGETS AutodiffRuntime EXPORT AutodiffRuntimeTargets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS Autodiff AutodiffCAPI AutodiffDifferentiation AutodiffEmulator
                autodiff-compile autodiff-opt autodiff-run
  EXPORT AutodiffTargets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS AutodiffPlugin AutodiffRuntimeShared autodiff-lsp-server
  LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
if(TARGET AutodiffRuntimeAArch64)
  install(TARGETS AutodiffRuntimeAArch64 ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/aarch64-linux-gnu)
endif()
# What is installed is public. The other headers are shared between layers, and may change.
set(internal Kernel Target Analysis/Channels.h Analysis/Dependences.h Analysis/Effects.h
    Analysis/LoopShapes.h Analysis/PartialReads.h Support/Errors.h Transforms/Calls.h
    Transforms/Canonicalize.h Transforms/PartialReads.h Transforms/SharedPatterns.h)
list(JOIN internal | internal)
install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE
  FILES_MATCHING PATTERN *.h PATTERN *.td PATTERN *.h.inc PATTERN CMakeFiles EXCLUDE
  REGEX "/include/autodiff/(${internal})$" EXCLUDE)
set(CMAKE_INSTALL_DOCDIR ${CMAKE_INSTALL_DATAROOTDIR}/doc/autodiff)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

install(EXPORT AutodiffRuntimeTargets NAMESPACE Autodiff:: DESTINATION ${package_dir})
install(EXPORT AutodiffTargets NAMESPACE Autodiff:: DESTINATION ${package_dir})
configure_package_config_file(cmake/AutodiffConfig.cmake.in package/AutodiffConfig.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(package/AutodiffConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME autodiff)
set(CPACK_PACKAGE_CONTACT "The autodiff project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gcc-aarch64-linux-gnu, libmlir-22-dev, llvm-22-dev, mlir-22-tools, mpich | openmpi-bin")
include(CPack)
