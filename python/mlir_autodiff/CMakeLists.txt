# Makes the package importable from the build tree, with `python` on PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/mlir_autodiff)
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.py py.typed)
foreach(name IN LISTS sources)
  get_filename_component(folder ${package}/${name} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)

# PyTorch finds its back ends in the metadata of packages, which pip writes from pyproject.toml.
set(metadata ${PROJECT_BINARY_DIR}/python/mlir_autodiff_build_tree-0.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: mlir-autodiff-build-tree\nVersion: 0\n")
file(WRITE ${metadata}/entry_points.txt
  "[torch_dynamo_backends]\nautodiff = mlir_autodiff.from_torch:backend\n")
