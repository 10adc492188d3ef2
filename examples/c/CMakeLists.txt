# Set CMAKE_PREFIX_PATH to the parent of the directory that tfbuf.get_include() returns.
cmake_minimum_required(VERSION 3.15)
project(tfbuf_examples C)

find_package(tfbuf REQUIRED)

add_executable(tensors tensors.c)
target_link_libraries(tensors tfbuf::tfbuf)

add_executable(eager eager.c)
target_link_libraries(eager tfbuf::tensorflow)
