# tfbuf::tfbuf is the library that Python shares, and tfbuf::tensorflow is the drop-in.
get_filename_component(_tfbuf_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET tfbuf::tfbuf)
  add_library(tfbuf::tfbuf SHARED IMPORTED)
  set_target_properties(tfbuf::tfbuf PROPERTIES
    IMPORTED_LOCATION "${_tfbuf_prefix}/lib/libtfbuf.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_tfbuf_prefix}/include")

  add_library(tfbuf::tensorflow SHARED IMPORTED)
  set_target_properties(tfbuf::tensorflow PROPERTIES
    IMPORTED_LOCATION "${_tfbuf_prefix}/lib/drop_in/libtensorflow_framework.so.2"
    INTERFACE_COMPILE_DEFINITIONS TFBUF_TENSORFLOW_NAMES
    INTERFACE_INCLUDE_DIRECTORIES "${_tfbuf_prefix}/include/drop_in;${_tfbuf_prefix}/include")
endif()

unset(_tfbuf_prefix)
