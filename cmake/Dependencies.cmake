# Sets `variable` to the folder of a build dependency from PyPI; see locate.py.
function(shmoo_locate dependency variable)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/locate.py" ${dependency} "${PROJECT_BINARY_DIR}/_deps"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()
