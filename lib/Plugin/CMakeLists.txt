add_library(AutodiffPlugin MODULE Plugin.cpp)
target_compile_definitions(AutodiffPlugin PRIVATE AUTODIFF_VERSION="${PROJECT_VERSION}")
target_link_libraries(AutodiffPlugin PRIVATE Autodiff)
autodiff_declare_layer(Pipelines)
