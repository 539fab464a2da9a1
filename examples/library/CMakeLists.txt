# A program of your own that links an installed Lockstep. See docs/library.md.
cmake_minimum_required(VERSION 3.25)
project(nic_study LANGUAGES CXX)

find_package(lockstep 0.2 REQUIRED)

add_executable(nic_study nic_study.cpp)
target_link_libraries(nic_study PRIVATE lockstep::analysis)
