# One skeleton opens any build of the probes, so the given ones must lay out their variables alike.
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 3 ${last})
  file(READ ${CMAKE_ARGV${index}} skeleton LIMIT 65536)
  string(REGEX MATCHALL "__(rodata|data|bss) {[^}]*}" variables "${skeleton}")
  if(NOT variables OR (first AND NOT variables STREQUAL first))
    message(FATAL_ERROR "${CMAKE_ARGV${index}} lays out its variables differently from ${CMAKE_ARGV3}. "
                        "A static constant that only some builds use does that. Make it global.")
  endif()
  set(first "${variables}")
endforeach()
