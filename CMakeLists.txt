cmake_minimum_required(VERSION 3.20)
project(whorl VERSION 0.1.0 LANGUAGES C)

option(WHORL_SANITIZE "Build under AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(WHORL_FUZZ "Build the fuzzers, with clang and the sanitizers" OFF)
option(WHORL_TESTS "Build the unit tests" OFF)
option(WHORL_WERROR "Treat warnings in the product's source as errors" OFF)
set(WHORL_CLOCK_RATE 1 CACHE STRING "How fast the clock runs. For bench/day alone.")

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
# Assertions guard against programming mistakes, and none is on a hot path.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")

find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_C_COMPILER_LAUNCHER)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
  libbpf>=1.1 sqlite3>=3.31 jansson hwloc>=2.1 libelf libdw capstone zlib liblzma libevent yaml-0.1)
# It is opened at run time.
pkg_check_modules(CURL REQUIRED libcurl>=7.66)
find_library(ZYDIS Zydis REQUIRED)
find_library(CSV csv REQUIRED)
# Only its C++ demangler is linked, whose licence allows that in any program.
find_library(IBERTY iberty REQUIRED)
find_path(IBERTY_HEADERS demangle.h PATH_SUFFIXES libiberty REQUIRED)

add_compile_definitions(_GNU_SOURCE CLOCK_RATE=${WHORL_CLOCK_RATE} WHORL_VERSION="${PROJECT_VERSION}")
if(WHORL_FUZZ)
  add_compile_options(-O1 -fsanitize=fuzzer-no-link)
elseif(WHORL_SANITIZE)
  # Optimising instrumented code takes longer than the tests do.
  add_compile_options(-Og -g1)
endif()
if(WHORL_SANITIZE OR WHORL_FUZZ)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
set(WARNINGS -Wall -Wextra -Wshadow -Wmissing-prototypes $<$<BOOL:${WHORL_WERROR}>:-Werror>)

include(src/bpf/skeleton.cmake)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/src/(bpf|cli|service/spank)/[^/]*$")
# What a survey measures must not depend on the type of build.
set_source_files_properties(src/survey/kernels.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
function(embed source folder)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*)
  set_source_files_properties(${source} PROPERTIES
    COMPILE_DEFINITIONS SOURCE_FOLDER="${PROJECT_SOURCE_DIR}/src" OBJECT_DEPENDS "${files}")
endfunction()
embed(src/report/html/template.c src/report/html/page)
embed(src/deploy/script/bash.c src/deploy/script/bash)
add_library(whorl_core STATIC ${SOURCES} ${SKELETONS})
target_compile_options(whorl_core PRIVATE ${WARNINGS})
target_include_directories(whorl_core PUBLIC src ${CURL_INCLUDE_DIRS})
target_include_directories(whorl_core SYSTEM PRIVATE ${CMAKE_BINARY_DIR}/generated)
set_source_files_properties(src/capture/symbols/demangle.c PROPERTIES COMPILE_OPTIONS -idirafter${IBERTY_HEADERS})
target_link_libraries(whorl_core PUBLIC PkgConfig::LIBRARIES ${ZYDIS} ${CSV} ${IBERTY} m pthread resolv ${CMAKE_DL_LIBS})

file(GLOB COMMANDS CONFIGURE_DEPENDS src/cli/*.c)
add_executable(whorl ${COMMANDS})
target_compile_options(whorl PRIVATE ${WARNINGS})
target_link_libraries(whorl whorl_core)

add_executable(replay EXCLUDE_FROM_ALL bench/replay.c)
target_compile_options(replay PRIVATE ${WARNINGS})
target_link_libraries(replay whorl_core)

# `make schemas` runs this.
file(GLOB SCHEMA_WRITERS CONFIGURE_DEPENDS packaging/*.c)
add_executable(write_schemas ${SCHEMA_WRITERS})
target_compile_options(write_schemas PRIVATE ${WARNINGS})
target_link_libraries(write_schemas whorl_core)

# A plug-in fits only the release of Slurm whose headers it was built with.
find_path(SLURM_HEADERS slurm/spank.h)
if(SLURM_HEADERS)
  set(SPANK_PARTS src/service/spank/launch.c src/service/spank/outside.c src/service/step/protocol.c
    src/service/shared_folder.c src/base/message.c)
  add_library(whorl_spank MODULE src/service/spank/spank.c ${SPANK_PARTS})
  set_target_properties(whorl_spank PROPERTIES PREFIX "" OUTPUT_NAME whorl)
  set_source_files_properties(${SPANK_PARTS} PROPERTIES COMPILE_OPTIONS -fvisibility=hidden)
  target_compile_options(whorl_spank PRIVATE ${WARNINGS})
  target_compile_definitions(whorl_spank PRIVATE WHORL_PROGRAM="${CMAKE_INSTALL_PREFIX}/bin/whorl")
  target_include_directories(whorl_spank PRIVATE src)
  target_include_directories(whorl_spank SYSTEM PRIVATE ${SLURM_HEADERS})
endif()

include(packaging/install.cmake)

# Each test is a program of its own, and lld links them several times as fast.
find_program(LLD ld.lld)
if(LLD)
  add_link_options(-fuse-ld=lld)
endif()
if(WHORL_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
if(WHORL_TESTS OR WHORL_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
