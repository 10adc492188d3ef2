cmake_minimum_required(VERSION 3.18)
project(images CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(tfbuf 0.1 REQUIRED)

nanobind_add_module(_native native.cpp)
tfbuf_link_extension(_native DESTINATION images)
