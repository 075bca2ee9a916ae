cmake_minimum_required(VERSION 3.21)
project(covered LANGUAGES CXX CUDA)

find_package(devshadow REQUIRED)

add_library(scale SHARED scale.cu)
target_compile_options(scale PRIVATE --expt-extended-lambda)
target_link_libraries(scale PUBLIC ${GPU_RUNTIME})
devshadow_instrument(scale COVERAGE NVCC_COMPAT PASSES ${TWIN_PASS})

add_executable(test_scale test_scale.cpp)
target_link_libraries(test_scale scale)

add_library(checked SHARED checked.cu)
target_link_libraries(checked PUBLIC ${GPU_RUNTIME})
devshadow_instrument(checked SANITIZE PASSES ${TWIN_PASS})

add_executable(use_checked use_checked.cpp)
target_link_libraries(use_checked checked)

enable_testing()
add_test(NAME scale COMMAND test_scale)
