// Makes the small arrays that hold registers.
#pragma once

#include <pybind11/numpy.h>

// pybind11's constructor puts the shape and the strides on the heap, which costs more than most instructions.
inline pybind11::array new_array(const pybind11::dtype& dtype, Py_intptr_t length) {
  auto& numpy = pybind11::detail::npy_api::get();
  PyObject* array = numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, dtype.inc_ref().ptr(), 1, &length, nullptr,
                                                nullptr, 0, nullptr);
  if (!array) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::array>(array);
}
