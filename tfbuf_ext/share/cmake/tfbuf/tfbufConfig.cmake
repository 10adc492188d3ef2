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

# tfbuf_link_extension(TARGET [DESTINATION FOLDER])
#
# Links a Python extension to tfbuf, and installs it in FOLDER, which is relative to site-packages.
# The installed file finds libtfbuf.so relative to itself, so it can be shipped in a wheel.
function(tfbuf_link_extension target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "DESTINATION" "")
  if(DEFINED given_UNPARSED_ARGUMENTS OR DEFINED given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: tfbuf_link_extension(TARGET [DESTINATION FOLDER])")
  endif()
  if(NOT DEFINED given_DESTINATION)
    set(given_DESTINATION .)
  endif()
  if(IS_ABSOLUTE "${given_DESTINATION}" OR given_DESTINATION MATCHES "(^|/)\\.\\.(/|$)")
    message(FATAL_ERROR "DESTINATION must be a folder inside site-packages, such as my_package")
  endif()

  file(RELATIVE_PATH to_library "/site/${given_DESTINATION}" "/site/tfbuf_ext/lib")
  target_link_libraries(${target} PRIVATE tfbuf::tfbuf)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_library}")
  set_property(TARGET ${target} PROPERTY INSTALL_RPATH_USE_LINK_PATH OFF)
  install(TARGETS ${target} LIBRARY DESTINATION "${given_DESTINATION}")
endfunction()
