// Asynchronous operations, and the bytes that copies move.
#include "core/async_op.hpp"

#include "bindings/bindings.hpp"
#include "core/spread.hpp"

namespace shmoo {
namespace {

Array<s64> as_array(const std::vector<s64>& values) { return Array<s64>(values.size(), values.data()); }

template <bool kToRegion>
void move_chunks(const Spread& spread, Region& region, s64 start, py::array chunks) {
  if (!(chunks.flags() & py::array::c_style)) throw py::value_error("the chunks are not contiguous");
  spread.move<kToRegion>(region, start, static_cast<u8*>(chunks.mutable_data()), chunks.nbytes() / Spread::kChunk);
}

void copy_chunks(Region& source, s64 source_start, const Spread& from, Region& target, s64 start, const Spread& to,
                 u64 count) {
  static thread_local std::vector<u8> chunks;
  chunks.assign(count * Spread::kChunk, kPoison);
  from.move<false>(source, source_start, chunks.data(), count);
  to.move<true>(target, start, chunks.data(), count);
}

}  // namespace

void bind_async_op(py::module_& m) {
  py::class_<Spread>(m, "Spread")
      .def(py::init([](const Array<s64>& offsets, u64 width, const Array<s64>& chunks) {
             return Spread{as_vector(offsets), width, as_vector(chunks)};
           }),
           py::arg(), py::arg(), py::arg() = py::tuple())
      .def_property_readonly("offsets", [](const Spread& spread) { return as_array(spread.offsets); })
      .def_readonly("width", &Spread::width)
      .def_property_readonly("chunks", [](const Spread& spread) { return as_array(spread.chunks); })
      .def("gather", &move_chunks<false>)
      .def("scatter", &move_chunks<true>);
  py::class_<AsyncOp, std::shared_ptr<AsyncOp>>(m, "AsyncOp")
      .def("follow", &AsyncOp::follow)
      .def("read", [](const AsyncOp& op, Region& region, s64 start,
                      const Spread& spread) { return op.read(region, start, spread); })
      .def("write", &AsyncOp::write)
      .def("carry_unwritten", &AsyncOp::carry_unwritten)
      .def("epoch", [](const AsyncOp& op) { return op.epoch(); })
      .def("clock", &AsyncOp::clock);
  m.def("after_all", &AsyncOp::after_all);
  m.def("copy_chunks", &copy_chunks);
  m.def("issue", [](Warp& first, u32 warps, Mask lanes, u32 agent, u32 lane, bool async_proxy) {
    return std::make_shared<AsyncOp>(first, warps, lanes, Epoch{agent, 1u << lane % kLanes, 0}, async_proxy);
  });
}

}  // namespace shmoo
