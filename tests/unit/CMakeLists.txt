# Each NAME_test.c is one program; the folders mirror src/.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
# The time goes into the library under test, so optimising the tests would only slow the build.
add_compile_options(-O0)
file(GLOB_RECURSE TESTS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
foreach(source ${TESTS})
  string(REGEX REPLACE "\\.c$" "" name ${source})
  string(REPLACE "/" "_" name ${name})
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
  target_link_libraries(${name} whorl_core PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT WHORL_SACCT=off)
endforeach()

# In a folder of its own, so that LD_LIBRARY_PATH can name it and nothing else.
add_library(nvml_double SHARED ${PROJECT_SOURCE_DIR}/tests/doubles/nvml.c)
set_target_properties(nvml_double PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/doubles)
add_dependencies(host_nvml_test nvml_double)
target_compile_definitions(host_nvml_test PRIVATE NVML_DOUBLE="$<TARGET_FILE:nvml_double>")

if(SLURM_HEADERS)
  foreach(name spank_contained spank_container)
    add_library(${name} MODULE ${PROJECT_SOURCE_DIR}/tests/doubles/${name}.c)
    set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/doubles)
    target_include_directories(${name} SYSTEM PRIVATE ${SLURM_HEADERS})
  endforeach()
endif()
