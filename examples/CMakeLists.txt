# SPDX-License-Identifier: MIT
# A project of its own, which uses the installed library.
cmake_minimum_required(VERSION 3.22)
project(examples LANGUAGES CXX)
find_package(rocket-npu 0.1 REQUIRED)

add_executable(best_class best_class.cc)
target_compile_features(best_class PRIVATE cxx_std_17)
target_link_libraries(best_class PRIVATE rocket-npu::rocket_npu)
