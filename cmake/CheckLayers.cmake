# Fails if a source under ROOT includes a layer that its own has not declared in TABLE.
cmake_minimum_required(VERSION 3.25)
include(${TABLE})

# The innermost layer that holds `path`, which is relative to lib/ or to include/autodiff/.
function(find_layer path result)
  while(path AND NOT path IN_LIST layers)
    cmake_path(GET path PARENT_PATH path)
  endwhile()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

foreach(base lib include/autodiff)
  file(GLOB_RECURSE sources RELATIVE ${ROOT}/${base}
       ${ROOT}/${base}/*.cpp ${ROOT}/${base}/*.h ${ROOT}/${base}/*.td)
  foreach(source ${sources})
    find_layer(${source} own)
    file(STRINGS ${ROOT}/${base}/${source} lines REGEX "^#?include \"(autodiff|[.][.])/")
    foreach(line ${lines})
      string(REGEX MATCH "\"(autodiff/)?(.*)\"" included "${line}")
      set(path ${CMAKE_MATCH_2})
      if(NOT CMAKE_MATCH_1)
        cmake_path(SET path NORMALIZE ${source}/../${path})
      endif()
      find_layer(${path} used)
      if(NOT used IN_LIST allowed_${own})
        message(SEND_ERROR "${base}/${source} includes ${included}, but "
                           "lib/${own}/CMakeLists.txt does not declare that layer")
      endif()
    endforeach()
  endforeach()
endforeach()
