cmake_minimum_required(VERSION 3.21)
project(covered LANGUAGES CXX CUDA)

find_package(devshadow REQUIRED)

add_library(scale SHARED scale.cu)
target_compile_options(scale PRIVATE --expt-extended-lambda)
target_link_libraries(scale PUBLIC ${GPU_RUNTIME})
devshadow_instrument(scale COVERAGE NVCC_COMPAT PASSES ${TWIN_PASS})

add_executable(test_scale test_scale.cpp)
target_link_libraries(test_scale scale)

enable_testing()
add_test(NAME scale COMMAND test_scale)
