// The parts of shmoo.emulator._core. Its types are described in python/shmoo/emulator/_core.pyi.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "ops/row.hpp"

namespace shmoo {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

inline std::vector<s64> as_vector(const Array<s64>& values) { return {values.data(), values.data() + values.size()}; }

void bind_shadow(py::module_& module);
void bind_outlook(py::module_& module);
void bind_code(py::module_& module);
void bind_warp(py::module_& module);
void bind_async_op(py::module_& module);
void bind_grid(py::module_& module);
void bind_tensor_core(py::module_& module);
void bind_inspection(py::module_& module);

}  // namespace shmoo
