cmake_minimum_required(VERSION 3.25)
project(GradientOnly LANGUAGES CXX)

find_package(Autodiff REQUIRED CONFIG COMPONENTS Differentiation)
add_executable(differentiate differentiate.cpp)
target_link_libraries(differentiate PRIVATE Autodiff::Differentiation)
