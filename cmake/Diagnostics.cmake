# Builds every variant of every cuda/probes/*.cu once, and links it twice: into a stand-alone binary and
# into the Python module. A file declares its own variants, in comments that shmoo.probe.Diagnostic also reads:
#
#   // shmoo-axis: NUM_THREADS 32 64 128
#   // shmoo-arch: sm_100a

include(cmake/Architectures.cmake)

# Host code only sets up and compares. This does not touch device code.
string(REPLACE -O3 -O1 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

add_library(harness OBJECT cuda/host/harness.cpp)
target_compile_options(harness PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O0>)  # it only hands calls on
target_include_directories(harness PUBLIC cuda/include)
target_include_directories(harness SYSTEM PUBLIC ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
add_library(harness_main OBJECT cuda/host/main.cpp)
target_link_libraries(harness_main PRIVATE harness)

pybind11_add_module(_diagnostics NO_EXTRAS cuda/host/module.cpp)
target_link_libraries(_diagnostics PRIVATE harness)
target_compile_definitions(_diagnostics PRIVATE SHMOO_TOOLKIT_VERSION=${CMAKE_CUDA_COMPILER_VERSION}
                                                SHMOO_ARCHS="${wanted_archs_text}")
# Our static CUDA runtime must not bind to the one that torch loads.
target_link_options(_diagnostics PRIVATE "LINKER:--exclude-libs,ALL")
install(TARGETS _diagnostics DESTINATION shmoo COMPONENT modules)

function(shmoo_add_variant source variant archs defines)
  set(objects ${variant}_objects)
  add_library(${objects} OBJECT "${source}")
  target_include_directories(${objects} PRIVATE cuda/include)
  target_compile_definitions(${objects} PRIVATE SHMOO_VARIANT=${variant} ${defines})
  set_target_properties(${objects} PROPERTIES CUDA_ARCHITECTURES "${archs}")
  # Without these two, temporary names and random numbers get into the object.
  target_compile_options(${objects} PRIVATE --objdir-as-tempdir)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.9)
    target_compile_options(${objects} PRIVATE --frandom-seed=${variant})
  endif()
  target_link_libraries(_diagnostics PRIVATE ${objects})

  add_executable(${variant})
  target_link_libraries(${variant} PRIVATE ${objects} harness harness_main)
  set_target_properties(${variant} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  install(TARGETS ${variant} DESTINATION shmoo/bin COMPONENT binaries)
  add_test(NAME ${variant} COMMAND ${variant})
  set_tests_properties(${variant} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

# Takes the first of the remaining axes (ARGN) through each of its values.
function(shmoo_cross source variant archs defines)
  set(axes ${ARGN})
  if(NOT axes)
    shmoo_add_variant("${source}" ${variant} "${archs}" "${defines}")
    return()
  endif()
  list(POP_FRONT axes axis)
  separate_arguments(values UNIX_COMMAND "${axis}")
  list(POP_FRONT values macro)
  if(values STREQUAL "")
    message(FATAL_ERROR "${source}: the axis '${axis}' has no values")
  endif()
  foreach(value IN LISTS values)
    shmoo_cross("${source}" ${variant}_${value} "${archs}" "${defines};${macro}=${value}" ${axes})
  endforeach()
endfunction()

function(shmoo_declarations source keyword variable)
  file(STRINGS "${source}" lines REGEX "^// shmoo-${keyword}:")
  list(TRANSFORM lines REPLACE "^// shmoo-${keyword}: *" "")
  set(${variable} "${lines}" PARENT_SCOPE)
endfunction()

file(GLOB diagnostic_sources CONFIGURE_DEPENDS cuda/probes/*.cu)
if(SHMOO_DIAGNOSTICS)
  list(TRANSFORM SHMOO_DIAGNOSTICS REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/cuda/probes/\\1.cu" OUTPUT_VARIABLE diagnostic_sources)
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${diagnostic_sources})
foreach(source IN LISTS diagnostic_sources)
  get_filename_component(name "${source}" NAME_WE)
  shmoo_declarations("${source}" axis axes)
  shmoo_declarations("${source}" arch declared_archs)
  set(archs ${wanted_archs})
  if(declared_archs)
    string(REGEX MATCHALL "sm_[0-9]+a?" admitted "${declared_archs}")
    shmoo_keep_among(archs ${admitted})
    if(NOT archs)
      list(GET admitted 0 archs)  # so that every diagnostic has a binary
    endif()
  endif()
  # Machine code only: a generic PTX pass would reject wgmma and tcgen05.
  list(TRANSFORM archs REPLACE "sm_(.+)" "\\1-real")
  shmoo_cross("${source}" ${name} "${archs}" "" ${axes})
endforeach()
