# Compiles the probes and embeds them in headers, ${SKELETONS}. The node needs no compiler.
find_program(CLANG clang REQUIRED)
find_program(BPFTOOL bpftool HINTS /usr/sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(BPF_ARCHITECTURE x86)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(BPF_ARCHITECTURE arm64)
else()
  message(FATAL_ERROR "whorl runs on x86-64 and arm64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# The target's own kernel headers give the numbers of the system calls.
set(BPF_INCLUDES ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} ${LIBRARIES_INCLUDE_DIRS})
list(TRANSFORM BPF_INCLUDES PREPEND -idirafter)

set(GENERATED ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED})
file(GLOB BPF_SOURCES CONFIGURE_DEPENDS src/bpf/*.[ch] src/base/clock_rate.h src/base/categories.h
     src/base/usage.h)

function(add_skeleton name source)
  set(stem ${GENERATED}/${name})
  add_custom_command(
    OUTPUT ${stem}.skel.h
    COMMAND ${CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra $<$<BOOL:${WHORL_WERROR}>:-Werror> ${ARGN}
            -DCLOCK_RATE=${WHORL_CLOCK_RATE}
            -D__TARGET_ARCH_${BPF_ARCHITECTURE} -I${PROJECT_SOURCE_DIR}/src ${BPF_INCLUDES}
            -c ${PROJECT_SOURCE_DIR}/src/bpf/${source}.bpf.c -o ${stem}.debug.o
    # Linking drops the DWARF sections and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${stem}.bpf.o ${stem}.debug.o
    COMMAND ${CMAKE_COMMAND} -E echo "// NOLINTBEGIN" > ${stem}.new
    COMMAND ${BPFTOOL} gen skeleton ${stem}.bpf.o name ${name}_bpf >> ${stem}.new
    COMMAND ${CMAKE_COMMAND} -E echo "// NOLINTEND" >> ${stem}.new
    COMMAND ${CMAKE_COMMAND} -E rename ${stem}.new ${stem}.skel.h
    DEPENDS ${BPF_SOURCES}
    COMMAND_EXPAND_LISTS VERBATIM)
  set(SKELETONS ${SKELETONS} ${stem}.skel.h PARENT_SCOPE)
endfunction()

add_skeleton(probes probes)
add_skeleton(direct_probes probes -DDIRECT_READS)
add_skeleton(usual_probes probes -DDIRECT_READS -DUSUAL_OPTIONS)
add_custom_command(
  OUTPUT ${GENERATED}/same_variables
  COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/src/bpf/same_variables.cmake ${SKELETONS}
  COMMAND ${CMAKE_COMMAND} -E touch ${GENERATED}/same_variables
  DEPENDS ${SKELETONS} VERBATIM)
list(APPEND SKELETONS ${GENERATED}/same_variables)
add_skeleton(serving serving)
