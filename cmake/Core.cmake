# The emulator's core: one extension module, shmoo.emulator._core.
set(with_gcc $<CXX_COMPILER_ID:GNU>)
add_library(core_options INTERFACE)
target_include_directories(core_options INTERFACE native)
target_compile_options(core_options INTERFACE
  -fvisibility=hidden
  # Results must not depend on the CPU, so the compiler fuses nothing.
  -ffp-contract=off -fno-math-errno -fno-trapping-math
  # GCC would turn the copy of a row into 16-byte stores, which stall the wider loads of the next op.
  $<${with_gcc}:-fno-tree-loop-distribute-patterns>
  # It would collect its own garbage too often for files this large.
  "$<${with_gcc}:--param=ggc-min-expand=200;--param=ggc-min-heapsize=262144>")
if(SHMOO_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(core_options INTERFACE ${sanitizers} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  target_link_options(core_options INTERFACE ${sanitizers})
endif()

# pybind11 is slow to compile and gains little from optimising, so it is compiled once, lightly.
file(GLOB binding_sources CONFIGURE_DEPENDS native/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(_core PRIVATE -O1
  "$<${with_gcc}:-fno-tree-pta;-fno-ipa-reference;-fno-inline-functions-called-once;-fno-tree-dominator-opts>")
target_link_libraries(_core PRIVATE engine core_options)
install(TARGETS _core DESTINATION shmoo/emulator COMPONENT modules)

file(GLOB engine_sources CONFIGURE_DEPENDS native/*/*.cpp)
list(REMOVE_ITEM engine_sources ${binding_sources})
add_library(engine OBJECT ${engine_sources})
target_link_libraries(engine PRIVATE core_options)
if(NOT SHMOO_SANITIZE)
  # Of -O3 only the vectoriser helps. The passes that are left out take long, and gain nothing here.
  target_compile_options(engine PRIVATE -O2 -ftree-vectorize
    "$<${with_gcc}:-fvect-cost-model=dynamic;-fno-schedule-insns2;-fno-gcse;-fno-ipa-icf;-fno-ipa-cp;-fno-ipa-sra>"
    $<${with_gcc}:-fno-partial-inlining>)
endif()

# Most of a small file's time goes to its headers, so files are compiled in groups. Those with code for each vector
# width are kept from the others, all of which they would inline.
set_target_properties(engine PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS engine_sources)
  file(STRINGS "${source}" vector_code REGEX "widest<")
  if(vector_code OR source MATCHES "/ops/[^/]*$")
    set(group vector)
  else()
    set(group plain)
  endif()
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
endforeach()
