// What an instruction that runs in Python can do with a warp.
#include <pybind11/native_enum.h>

#include "bindings/tuples.hpp"
#include "core/control.hpp"
#include "core/memory_ops.hpp"
#include "core/watch.hpp"

namespace shmoo {
namespace {

Row* rows_at(const Warp& warp, Operand operand) { return warp[warp.frame->code.checked(operand)]; }

u64 value_at(const Row* rows, u32 size, int lane) {
  return size == 8 ? get<u64>(rows, lane) : rows[0][lane] & (~0u >> (32 - 8 * std::clamp<u32>(size, 1, 4)));
}

py::list groups(const Warp& warp, Operand operand, u32 size, Mask mask) {
  const Row* rows = rows_at(warp, operand);
  py::list found;
  while (mask) {
    const u64 value = value_at(rows, size, first_lane(mask));
    Mask lanes = 0;
    for_each_lane(mask, [&](int lane) { lanes |= u32(value_at(rows, size, lane) == value) << lane; });
    found.append(py::make_tuple(value, lanes));
    mask &= ~lanes;
  }
  return found;
}

// `operands` has three words for each: the operand, its size, and whether it is signed.
py::list values(const Warp& warp, const py::bytes& operands, u32 lane) {
  const std::string_view words = operands;
  u32 each[3];
  py::list found(words.size() / sizeof each);
  for (size_t i = 0; i < words.size() / sizeof each; ++i) {
    std::memcpy(each, words.data() + i * sizeof each, sizeof each);
    const u64 value = value_at(rows_at(warp, each[0]), each[1], lane % kLanes);
    const int unused = (64 - 8 * each[1]) % 64;
    py::int_ number = each[2] ? py::int_(s64(value << unused) >> unused) : py::int_(value);
    PyList_SET_ITEM(found.ptr(), i, number.release().ptr());
  }
  return found;
}

Array<u32> read_rows(const Warp& warp, const Array<u32>& operands) {
  Array<u32> values({operands.size(), py::ssize_t(kLanes)});
  for (py::ssize_t i = 0; i < operands.size(); ++i)
    std::memcpy(values.mutable_data() + i * kLanes, rows_at(warp, operands.data()[i]), sizeof(Row));
  return values;
}

void write_rows(Warp& warp, const Array<u32>& operands, Mask mask, const Array<u32>& values) {
  if (values.size() != operands.size() * kLanes) throw py::value_error("expected a row for each operand");
  for (py::ssize_t i = 0; i < operands.size(); ++i) {
    Row row;
    std::memcpy(&row, values.data() + i * kLanes, sizeof row);
    assign(*rows_at(warp, operands.data()[i]), row, mask);
  }
}

MemorySite& with_addresses(Warp& warp, MemorySite& site, const Array<u64>& addresses) {
  if (addresses.size() != kLanes) throw py::value_error("expected an address for each lane");
  for (int lane = 0; lane < kLanes; ++lane) put(warp[kCoreScratch], lane, addresses.data()[lane]);
  std::tie(site.address, site.is_wide, site.offset) = std::tuple(kCoreScratch, true, 0);
  site.belongs_to(warp.instruction().site);
  return site;
}

py::tuple load_lanes(Warp& warp, MemorySite& site, const Array<u64>& addresses, Mask mask) {
  Array<u8> bytes(kLanes * site.bytes);
  std::memset(bytes.mutable_data(), kPoison, bytes.size());
  const auto garbage =
      mask ? load_bytes(warp, with_addresses(warp, site, addresses), mask, bytes.mutable_data()) : nullptr;
  return py::make_tuple(bytes, std::const_pointer_cast<Origin>(garbage));
}

void store_lanes(Warp& warp, MemorySite& site, const Array<u64>& addresses, Mask mask, const py::buffer& values) {
  const py::buffer_info bytes = values.request();
  if (bytes.size * bytes.itemsize != kLanes * site.bytes || bytes.ndim != 1 || bytes.strides[0] != bytes.itemsize)
    throw py::value_error("expected each lane's bytes in turn");
  if (mask) store_bytes(warp, with_addresses(warp, site, addresses), mask, static_cast<const u8*>(bytes.ptr));
}

void record(Warp& warp, Region& region, Mask mask, bool write, bool strong, const Array<s64>& offsets, u64 width) {
  const Access access{warp.threads.now(mask),
                      warp.instruction().site,
                      0,
                      write,
                      false,
                      false,
                      u32(strong ? kGpu : kWeak),
                      false,
                      false};
  const Clock clock = warp.threads.release(mask);
  if (mask) warp.grid.detector.record_runs(region, access, {&clock, 1}, 0, as_vector(offsets), width);
  warp.grid.tell_conflicts(warp);
}

py::tuple describe(const Poll& poll) {
  return py::make_tuple(poll.subject, poll.site, poll.mask, poll.space, poll.address,
                        py::bytes(reinterpret_cast<const char*>(&poll.value), sizeof poll.value));
}

py::list paths(Warp& warp) {
  py::list found;
  for (const Path& path : warp.paths) {
    py::object detail = py::none();
    if (path.wait.kind == Wait::Kind::kSpin) {
      const Spin& spin = warp.spins[path.wait.subject];
      py::list polls;
      for (const Poll& poll : spin.polls) polls.append(describe(poll));
      detail = py::make_tuple(polls, spin.counters, spin.repeats, spin.stuck, spin.changes != warp.grid.changes);
    }
    found.append(py::make_tuple(as_tuple(warp, path), path.wait.kind, path.wait.site, path.wait.subject, detail));
  }
  return found;
}

void cancel_wait(Warp& warp, Mask mask) {
  for (Path& path : warp.paths) {
    if (!(path.mask & mask)) continue;
    path.wait = {};
    return warp.enter(path);
  }
}

Mark& mark_at(Warp& warp, Operand operand) { return warp.frame->mark(row_of(operand)); }

void bind_warp_enums(py::module_& m) {
  py::native_enum<Wait::Kind>(m, "WaitKind", "enum.Enum")
      .value("NONE", Wait::Kind::kNone)
      .value("MEETING", Wait::Kind::kMeeting)
      .value("BARRIER", Wait::Kind::kBarrier)
      .value("WARPGROUP", Wait::Kind::kWarpgroup)
      .value("SPIN", Wait::Kind::kSpin)
      .value("HOST", Wait::Kind::kHost)
      .finalize();
  py::native_enum<Poll::Subject>(m, "PollSubject", "enum.Enum")
      .value("CLOCK", Poll::Subject::kClock)
      .value("MEMORY", Poll::Subject::kMemory)
      .value("HOST", Poll::Subject::kHost)
      .finalize();
}

}  // namespace

void bind_warp(py::module_& m) {
  bind_warp_enums(m);
  py::class_<Origin, std::shared_ptr<Origin>>(m, "Origin").def(py::init([](s64 token) {
    auto origin = std::make_shared<Origin>();
    origin->token = token;
    return origin;
  }));
  py::class_<Warp>(m, "Warp")
      .def_readonly("live", &Warp::live)
      .def_readonly("active", &Warp::active)
      .def_readonly("started_lanes", &Warp::started_lanes)
      .def_readonly("threads", &Warp::threads)
      .def_readonly("stack", &Warp::stack)
      .def("calls", [](const Warp& warp) { return warp.calls(warp.frame); })
      .def("paths", &paths)
      // Registers
      .def("value", [](const Warp& warp, Operand operand, u32 size,
                       u32 lane) { return value_at(rows_at(warp, operand), size, lane % kLanes); })
      .def("values", &values)
      .def("groups", &groups)
      .def("read_rows", &read_rows)
      .def("write_rows", &write_rows)
      .def("fill_row", [](Warp& warp, Operand operand, Mask mask,
                          u32 value) { assign(*rows_at(warp, operand), splat(value), mask); })
      .def("garbage",
           [](Warp& warp, Operand operand) {
             return operand & kConstant || !warp.frame->watched ? 0 : mark_at(warp, operand).garbage;
           })
      .def("set_garbage",
           [](Warp& warp, Operand operand, Mask lanes, std::shared_ptr<Origin> origin) {
             if (row_of(operand) >= kScratchRows)
               warp.frame->set_garbage(row_of(operand), kAllLanes, lanes, origin, false);
           })
      .def("taint_poisoned_results",
           [](Warp& warp, std::shared_ptr<Origin> origin) { taint_poisoned_results(warp, origin); })
      // Memory
      .def("load", &load_lanes)
      .def("store", &store_lanes)
      .def("record", &record)
      .def("use_stored_garbage",
           [](Warp& warp, Region& region, u64 offset, Mask lanes) {
             auto origin = region.origins.find(offset);
             if (origin != region.origins.end() && !region.is_any_written(offset, 1))
               warp.grid.host.garbage_used(warp, lanes, *origin->second, false);
           })
      .def(
          "open_load_run",
          [](Warp& warp, u32 kin, const py::array_t<u32, py::array::c_style>& memory, u32 lane, u32 first, u32 end) {
            if (u64(memory.size()) < (u64(lane) + kLanes) * kTensorColumns)
              throw py::value_error("the memory has no such lanes");
            warp.grid.load_run.open(warp, kin, memory.data() + lane * kTensorColumns, lane, first, end);
          },
          py::arg(), py::arg().noconvert(), py::arg(), py::arg(), py::arg())
      .def("copies_issued", [](const Warp& warp) { return warp.copies.issued(); })
      .def("land_copies", [](Warp& warp, Mask mask, Time up_to) { warp.copies.land(mask, up_to); })
      // Control
      .def("block", [](Warp& warp, Mask mask, u64 wait) { warp.block(mask, Wait::Kind::kHost, wait); })
      .def("cancel_wait", &cancel_wait)
      .def("poll",
           [](Warp& warp, Mask mask, u64 subject, u64 seen) {
             warp.polls.push_back(
                 {warp.instruction().site, mask, Poll::Subject::kHost, Space::kShared, subject, 0, seen});
           })
      .def("call", &call)
      .def_property_readonly("frame_base", [](const Warp& warp) { return warp.frame->base; })
      .def_property_readonly("frame_top", [](const Warp& warp) { return warp.frame->top; })
      .def("set_frame_top", [](Warp& warp, Mask mask, u64 top) {
        warp.frame->top = top;
        grow_stack(warp, mask, *warp.frame);
      });
}

}  // namespace shmoo
