// Python bindings of the shadow memory. The types are described in python/shmoo/emulator/_shadow.pyi.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "arrays.hpp"
#include "shadow/accessor.hpp"

namespace py = pybind11;
using namespace shadow;

namespace {

using Bytes = py::array_t<uint8_t, py::array::c_style>;
using Offsets = py::array_t<int64_t, py::array::c_style | py::array::forcecast>;
using Columns = std::array<Column, kMaxElements>;

// Keeps the NumPy arrays alive that the region points into.
struct OwnedRegion : Region {
  OwnedRegion(Bytes data, Bytes initialised, uint64_t base, Space space)
      : Region(data.mutable_data(), initialised.mutable_data(), std::min(data.size(), initialised.size()), base, space),
        arrays{data, initialised} {}
  std::array<py::object, 2> arrays;
};

Column column(py::handle object, int size) {
  if (!py::isinstance<py::array>(object)) throw py::type_error("expected an array with a value for each lane");
  auto array = py::reinterpret_borrow<py::array>(object);
  if (array.ndim() != 1 || array.shape(0) != kLanes || array.itemsize() < size)
    throw py::value_error("expected 32 values that are wide enough");
  return {static_cast<uint8_t*>(const_cast<void*>(array.data())), array.strides(0), int(array.itemsize())};
}

Columns columns(const py::list& arrays, const Site& site) {
  if (int(arrays.size()) != site.count) throw py::value_error("expected one array for each element");
  Columns result;
  for (int e = 0; e < site.count; ++e) result[e] = column(arrays[e], site.size);
  return result;
}

py::list poisoned(const py::dtype& dtype, int count) {
  py::list arrays(count);
  for (int e = 0; e < count; ++e) {
    py::array array = new_array(dtype, kLanes);
    std::memset(array.mutable_data(), kPoison, array.nbytes());
    arrays[e] = array;
  }
  return arrays;
}

Site make_site(uint32_t id, Space space, int size, int count, int64_t offset, int scope, bool acquires, bool releases,
               bool is_volatile) {
  if (count < 1 || count > kMaxElements || size < 1 || size * count > kMaxBytes || scope < 0 || scope >= kScopes)
    throw py::value_error("no memory instruction has this shape");
  return {id, space, size, count, offset, scope, acquires, releases, is_volatile};
}

void bind_enums(py::module_& m) {
  py::enum_<Space>(m, "Space")
      .value("GLOBAL", Space::kGlobal)
      .value("SHARED", Space::kShared)
      .value("LOCAL", Space::kLocal)
      .value("GENERIC", Space::kGeneric)
      .value("READ_ONLY", Space::kReadOnly)
      .value("EXTRA", Space::kExtra);
  py::enum_<Trouble>(m, "Trouble")
      .value("UNORDERED", Trouble::kUnordered)
      .value("SAME_VALUE", Trouble::kSameValue)
      .value("UNACQUIRED", Trouble::kUnacquired)
      .value("UNFENCED", Trouble::kUnfenced)
      .value("VOLATILE", Trouble::kVolatile)
      .value("ABSENT", Trouble::kAbsent)
      .value("UNINITIALISED", Trouble::kUninitialised)
      .value("STRAY", Trouble::kStray)
      .value("MISALIGNED", Trouble::kMisaligned)
      .value("OVERRUN", Trouble::kOverrun);
  py::enum_<Operation>(m, "Operation")
      .value("ADD", Operation::kAdd)
      .value("MIN", Operation::kMin)
      .value("MAX", Operation::kMax)
      .value("INC", Operation::kInc)
      .value("DEC", Operation::kDec)
      .value("AND", Operation::kAnd)
      .value("OR", Operation::kOr)
      .value("XOR", Operation::kXor)
      .value("EXCH", Operation::kExch)
      .value("CAS", Operation::kCas);
  py::enum_<Number>(m, "Number")
      .value("UNSIGNED", Number::kUnsigned)
      .value("SIGNED", Number::kSigned)
      .value("FLOAT", Number::kFloat)
      .value("HALF", Number::kHalf)
      .value("BFLOAT", Number::kBfloat);
  m.attr("SHARED_WINDOW") = kSharedWindow;
  m.attr("LOCAL_WINDOW") = kLocalWindow;
  m.attr("WINDOW_SIZE") = kWindowSize;
  m.attr("RANK_SHIFT") = kRankShift;
  m.attr("POISON") = kPoison;
}

void bind_clocks(py::module_& m) {
  py::class_<Epoch>(m, "Epoch")
      .def(py::init<uint32_t, uint32_t, Time>())
      .def_readonly("agent", &Epoch::agent)
      .def_readonly("lanes", &Epoch::lanes)
      .def_readonly("time", &Epoch::time);
  py::class_<Clock>(m, "Clock")
      .def(py::init<>())
      .def("join", &Clock::join)
      .def("including", &Clock::with)
      .def("unknown", [](const Clock& clock, const Epoch& epoch) { return clock.unknown(epoch, kOrdered); })
      .def("knows", [](const Clock& clock, const Epoch& epoch) { return !clock.unknown(epoch, kOrdered); })
      .def("covers", [](const Clock& a, const Clock& b) { return a.views[kOrdered].covers(b.views[kOrdered]); });
}

void bind_memory(py::module_& m) {
  py::class_<Update>(m, "Update").def(py::init<Operation, Number>());
  py::class_<Access>(m, "Access")
      .def(py::init([](Epoch epoch, uint32_t site, bool write, bool async_proxy, bool deferred, bool strong) {
             return Access{epoch, site, 0, write, async_proxy, deferred, uint32_t(strong ? kGpu : kWeak), false, false};
           }),
           py::arg("epoch"), py::arg("site"), py::arg("write"), py::arg("async_proxy") = false,
           py::arg("deferred") = false, py::arg("strong") = false)
      .def_readonly("epoch", &Access::epoch)
      .def_property_readonly("site", [](const Access& a) { return uint32_t(a.site); })
      .def_property_readonly("write", [](const Access& a) { return bool(a.write); })
      .def_property_readonly("deferred", [](const Access& a) { return bool(a.deferred); })
      .def_property_readonly("scope", [](const Access& a) { return int(a.scope); });
  py::class_<Region>(m, "Storage")
      .def(py::init([](Bytes data, Bytes initialised, uint64_t base, Space space) -> Region* {
        return new OwnedRegion(data, initialised, base, space);
      }))
      .def_readwrite("first_valid", &Region::first_valid)
      .def_readwrite("created", &Region::created)
      .def("forget_history", &Region::forget_history)
      .def("clear_history", &Region::clear_history)
      .def("update", [](Region& region, uint64_t offset, Update update, const std::string& operand) {
        if (!region.holds(offset, operand.size())) throw py::index_error("the update is outside its region");
        auto* bytes = reinterpret_cast<const uint8_t*>(operand.data());
        apply(update, int(operand.size()), region.data + offset, bytes, bytes, region.space == Space::kGlobal);
      });
  py::class_<AddressMap>(m, "AddressMap")
      .def(py::init<>())
      .def("add", &AddressMap::add)
      .def("remove", &AddressMap::remove)
      .def("find", &AddressMap::find, py::return_value_policy::reference);
  py::class_<Site>(m, "Site")
      .def(py::init(&make_site), py::arg("id"), py::arg("space"), py::arg("size"), py::arg("count") = 1,
           py::arg("offset") = 0, py::arg("scope") = 0, py::arg("acquires") = false, py::arg("releases") = false,
           py::arg("volatile") = false)
      .def_readonly("space", &Site::space)
      .def_readonly("size", &Site::size)
      .def_readonly("count", &Site::count)
      .def_readonly("offset", &Site::offset)
      .def_readwrite("observes", &Site::observes)
      .def_readwrite("low", &Site::low)
      .def_readwrite("high", &Site::high);
}

// One access for each site that async operations, or other CTAs, made and that `clock` has not heard of.
std::vector<Event> unfinished(const Detector& detector, Region& region, const Clock& clock, uint32_t cta) {
  std::map<uint32_t, Event> by_site;
  region.for_each_access([&](uint64_t offset, const Access& access) {
    bool foreign = access.deferred || detector.cta_of(access.epoch.agent) != cta;
    if (foreign && clock.unknown(access.epoch, kOrdered))
      by_site.emplace(uint32_t(access.site), Event{Trouble::kUnordered, &region, offset, access, access});
  });
  std::vector<Event> events;
  for (auto& entry : by_site) events.push_back(entry.second);
  return events;
}

void bind_detector(py::module_& m) {
  py::class_<Event>(m, "Event")
      .def_readonly("trouble", &Event::trouble)
      .def_property_readonly("region", [](const Event& e) { return py::cast(e.region, py::return_value_policy::reference); })
      .def_readonly("offset", &Event::offset)
      .def_readonly("earlier", &Event::earlier)
      .def_readonly("later", &Event::later)
      .def_readonly("element", &Event::element);
  py::class_<Detector>(m, "Detector")
      .def(py::init<uint32_t>())
      .def_readwrite("changes", &Detector::changes)
      .def("new_agent", &Detector::new_agent)
      .def("take_events", [](Detector& detector) { return std::exchange(detector.events, {}); })
      .def("repeats", [](Detector& detector, Trouble trouble, uint32_t earlier, uint32_t later) {
        return detector.conflicts[{trouble, earlier, later}].count;
      })
      .def("record", [](Detector& detector, Region& region, Access access, const std::vector<Clock>& clocks,
                        const Offsets& offsets, uint64_t width) {
        return record_runs(detector, region, access, clocks, offsets.data(), offsets.size(), width);
      })
      .def("unfinished", &unfinished);
}

bool troubled(const Accessor& warp) { return !warp.detector.events.empty(); }

void bind_threads(py::module_& m) {
  py::class_<Accessor>(m, "Threads")
      .def(py::init<Detector&, uint32_t, AddressMap&, std::vector<Region*>>(), py::keep_alive<1, 2>(), py::keep_alive<1, 4>(),
           py::keep_alive<1, 5>())
      .def_readonly("agent", &Accessor::agent)
      .def_readonly("copy_agent", &Accessor::copy_agent)
      .def_readonly("local_changes", &Accessor::local_changes)
      .def("set_stack", [](Accessor& warp, Region* stack) { warp.local = stack; })
      .def("now", &Accessor::now)
      .def("release", &Accessor::release)
      .def("release_into", [](Accessor& warp, uint32_t mask, Clock& gathered) { gathered = gathered.join(warp.release(mask)); })
      .def("release_fenced", &Accessor::release_fenced)
      .def("acquire", &Accessor::acquire)
      .def("observe", &Accessor::observe)
      .def("synchronise", &Accessor::synchronise)
      .def("fence", &Accessor::fence)
      .def("proxy_fence", &Accessor::proxy_fence)
      .def("unaware", [](const Accessor& warp, uint32_t mask, const Epoch& epoch) {
        uint32_t lanes = 0;
        for_each_lane(mask, [&](int lane) { lanes |= uint32_t(warp.unknown(1u << lane, epoch, kOrdered) != 0) << lane; });
        return lanes;
      })
      .def("knows", [](Accessor& warp, uint32_t mask, const Clock& clock) {
        return warp.release(mask).views[kOrdered].covers(clock.views[kOrdered]);
      })
      .def("load", [](Accessor& warp, const Site& site, py::handle addresses, uint32_t mask, const py::dtype& dtype) {
        py::list values = poisoned(dtype, site.count);
        warp.load(site, column(addresses, 4), mask, columns(values, site).data());
        return py::make_tuple(values, troubled(warp));
      })
      .def("store", [](Accessor& warp, const Site& site, py::handle addresses, uint32_t mask, const py::list& values) {
        warp.store(site, column(addresses, 4), mask, columns(values, site).data());
        return troubled(warp);
      })
      .def("atomic", [](Accessor& warp, const Site& site, Update update, py::handle addresses, uint32_t mask,
                        const py::list& operands, py::handle compare, std::optional<py::dtype> dtype) {
        if (compare.is_none() == (update.operation == Operation::kCas)) throw py::value_error("only cas compares");
        py::list results = dtype ? poisoned(*dtype, site.count) : py::list();
        Column expected = compare.is_none() ? Column{} : column(compare, site.size);
        warp.atomic(site, update, column(addresses, 4), mask, columns(operands, site).data(),
                    expected.data ? &expected : nullptr, dtype ? columns(results, site).data() : nullptr);
        return py::make_tuple(results, troubled(warp));
      })
      .def("start_copy", [](Accessor& warp, const Site& to, py::handle targets, const Site& from, py::handle sources,
                            py::handle lengths, uint32_t mask) {
        if (to.bytes() > 16) throw py::value_error("cp.async copies at most 16 bytes");
        warp.start_copy(to, column(targets, 4), from, column(sources, 4), column(lengths, 4), mask);
        return troubled(warp);
      })
      .def("commit_copies", &Accessor::commit_copies)
      .def("wait_copies", &Accessor::wait_copies)
      .def("copies_so_far", &Accessor::copies_so_far)
      .def("land_copies", &Accessor::land_copies);
}

}  // namespace

PYBIND11_MODULE(_shadow, m) {
  bind_enums(m);
  bind_clocks(m);
  bind_memory(m);
  bind_detector(m);
  bind_threads(m);
}
