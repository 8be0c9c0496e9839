cmake_minimum_required(VERSION 3.25...4.1)
project(shmoo LANGUAGES CXX)

include(cmake/Options.cmake)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_SKIP_RPATH ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)  # or pybind11 would try it out
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-ffile-prefix-map=${PROJECT_SOURCE_DIR}=.>")
# A tenth of nvcc's time would go to parsing libstdc++'s Bessel functions and their like, which <cmath> brings.
add_compile_definitions(_GLIBCXX_BITS_SPECFUN_H)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
include(cmake/Dependencies.cmake)
shmoo_locate(pybind11 pybind11_DIR)
find_package(pybind11 CONFIG REQUIRED)

include(cmake/Core.cmake)  # first, since its files take longest

if(SHMOO_CUDA)
  enable_testing()
  include(cmake/Toolkit.cmake)
endif()
if(CMAKE_CUDA_COMPILER_LOADED)
  include(cmake/Diagnostics.cmake)
endif()

# Result files name the commit, and an installed package has no git to ask.
if(EXISTS "${PROJECT_SOURCE_DIR}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=40 --exclude=*
                  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE commit ERROR_QUIET)
  file(CONFIGURE OUTPUT COMMIT CONTENT "${commit}")
  install(FILES "${PROJECT_BINARY_DIR}/COMMIT" DESTINATION shmoo COMPONENT data)
endif()

# Sources ship too: the emulator, other toolkits and bundles compile them at run time.
install(DIRECTORY cuda docker python/probes DESTINATION shmoo COMPONENT data PATTERN __pycache__ EXCLUDE)
