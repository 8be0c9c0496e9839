// A launch, and the calls that it makes back into Python.
#include <pybind11/native_enum.h>

#include "bindings/tuples.hpp"
#include "core/memory_site.hpp"
#include "core/shuffle.hpp"

namespace shmoo {
namespace {

// Each method of Host is the method of that name in machine/host.py.
class PythonHost final : public Host {
 public:
  PythonHost(py::object listener, py::list call_outs)
      : listener_(std::move(listener)), call_outs_(std::move(call_outs)) {}

  void close() {
    adopted_.clear();
    listener_ = py::none();
  }

  // Python's object for a cluster, which it makes when it first needs one.
  py::handle adopt(Cluster& cluster) {
    if (!cluster.is_adopted) {
      py::object adopted = adopted_[&cluster] = tell("adopt", cluster.shared_from_this());
      cluster.is_adopted = true;
      py::list warps = adopted.attr("warps");
      size_t next = 0;
      for (auto& cta : cluster.ctas)
        for (auto& warp : cta->warps) adopted_[warp.get()] = warps[next++];
    }
    return adopted_.at(&cluster);
  }

  void decode(Code& code, u32 index) override { tell("decode", code.number, index); }
  bool has_skipped(const Code& code, u32 position, u32 index) override {
    return tell("has_skipped", code.number, position, index).cast<bool>();
  }
  void call_out(Warp& warp, u32 site, Mask mask) override {
    warp.grid.load_run.close();
    call_outs_[site](adopt(warp), mask);
  }
  bool is_ready(Warp& warp, u64 wait) override { return tell("is_ready", adopt(warp), wait).cast<bool>(); }
  void resume(Warp& warp, u64 wait) override { tell("resume", adopt(warp), wait); }
  void settle(Warp& warp, u32 hold) override { tell("settle", adopt(warp), hold); }
  void columns_loaded(Warp& warp, const LoadRun& run) override {
    tell("columns_loaded", adopt(warp), run.columns.to_string(), run.loads);
  }

  void lanes_exited(Warp& warp, Mask) override {
    warp.grid.load_run.close();
    tell("lanes_exited", adopt(warp));
  }
  bool cluster_idles(Cluster& cluster) override { return tell("cluster_idles", adopt(cluster)).cast<bool>(); }
  void cluster_ends(Cluster& cluster) override {
    tell("cluster_ends", adopt(cluster));
    for (auto& cta : cluster.ctas)
      for (auto& warp : cta->warps) adopted_.erase(warp.get());
    adopted_.erase(&cluster);
    cluster.has_ended = true;
  }

  void stall_ended(Warp& warp, bool by_this_warp) override { tell("stall_ended", adopt(warp), by_this_warp); }
  void conflict(Warp& warp, const Conflict& conflict) override {
    tell("conflict", warp.calls(warp.frame), conflict.trouble, as_tuple(conflict.place), as_tuple(conflict.earlier),
         as_tuple(conflict.later));
  }
  void unfinished(Cta&, const Conflict& conflict) override {
    tell("unfinished", as_tuple(conflict.place), as_tuple(conflict.earlier));
  }
  void bad_address(Warp& warp, const MemorySite& site, AddressFault fault, Mask lanes, u64 address,
                   bool write) override {
    tell_of(warp, lanes, "bad_address", fault, site.space, address, site.bytes, write, site.low, site.high);
  }
  void garbage_used(Warp& warp, Mask lanes, const Origin& origin, bool is_padding) override {
    tell_of(warp, lanes, "garbage_used", as_tuple(origin), is_padding);
  }
  void held_register_used(Warp& warp, Mask lanes, u32 hold, bool writes) override {
    tell_of(warp, lanes, "held_register_used", hold, writes);
  }
  void outside_mask(Warp& warp, Mask lanes, Mask members) override { tell_of(warp, lanes, "outside_mask", members); }
  void diverged(Warp& warp, const Path& waiting, const std::vector<Path>& others) override {
    py::list elsewhere;
    for (const Path& path : others) elsewhere.append(as_tuple(warp, path));
    tell("diverged", adopt(warp), as_tuple(warp, waiting), elsewhere);
  }
  void lanes_missing(Warp& warp) override { tell_of(warp, warp.live, "lanes_missing"); }
  void bad_barrier(Warp& warp, BarrierFault fault, u32 number, u32 threads) override {
    tell_of(warp, warp.active, "bad_barrier", fault, number, threads);
  }
  void barrier_overtaken(Warp& warp, u32 number, u32 own_site, u32 other_warp, u32 other_site) override {
    tell_of(warp, warp.active, "barrier_overtaken", number, own_site, other_warp, other_site);
  }
  void barrier_bypassed(Warp& absent, u32 number, u32 store_site) override {
    tell("barrier_bypassed", adopt(absent), number, store_site);
  }
  void bad_jump(Warp& warp, Mask lanes, u32 entry, size_t entries) override {
    tell_of(warp, lanes, "bad_jump", entry, entries);
  }
  void stack_overflow(Warp& warp, Mask lanes, u32 depth, u64 bytes) override {
    tell_of(warp, lanes, "stack_overflow", depth, bytes);
  }

  py::handle adopt(Warp& warp) {
    if (!warp.cta.cluster.is_adopted) adopt(warp.cta.cluster);
    return adopted_.at(&warp);
  }

 private:
  template <class... Arguments>
  py::object tell(const char* name, Arguments&&... arguments) {
    return listener_.attr(name)(std::forward<Arguments>(arguments)...);
  }
  template <class... Arguments>
  void tell_of(Warp& warp, Mask lanes, const char* name, Arguments&&... arguments) {
    tell(name, adopt(warp), warp.instruction().site, lanes, std::forward<Arguments>(arguments)...);
  }

  py::object listener_;
  py::list call_outs_;  // by site
  std::unordered_map<const void*, py::object> adopted_;
};

struct HasHost {
  PythonHost python;
};

struct PythonGrid : HasHost, Grid {
  PythonGrid(py::object listener, py::list call_outs, Detector& detector, Code& kernel, Dim3 clusters, Dim3 cluster,
             Dim3 block, u32 shared_bytes, u32 reserved_bytes, bool uses_reserved, u32 sm_count, Region& parameters,
             std::vector<u64> values)
      : HasHost{{std::move(listener), std::move(call_outs)}},
        Grid(python, detector, kernel,
             {clusters, cluster, block, shared_bytes, reserved_bytes, uses_reserved, sm_count}, parameters,
             std::move(values)) {}
};

// The number of a CTA that is running, and where one of its warps is.
py::object position(PythonGrid& grid) {
  Warp* warp = grid.turn;
  for (auto& cluster : grid.resident)
    for (auto& cta : cluster->ctas)
      for (auto& each : cta->warps)
        if (!(warp && warp->live) && each->live) warp = each.get();
  if (!warp || warp->paths.empty()) return py::none();
  const Path running{warp->frame, warp->pc - 1, warp->active};
  return py::make_tuple(warp->cta.number,
                        as_tuple(*warp, warp == grid.turn && warp->pc ? running : warp->paths.front()));
}

py::list adopted(PythonGrid& grid) {
  py::list clusters;
  for (auto& cluster : grid.resident)
    if (cluster->is_adopted && !cluster->has_ended) clusters.append(grid.python.adopt(*cluster));
  return clusters;
}

py::tuple barrier_round(const Cta& cta, u32 number) {
  const BarrierRound& round = cta.barriers.at(number);
  if (!round.code) throw py::value_error("the barrier has not been used");
  return py::make_tuple(round.code->instructions[round.opened_at].site, round.threads, round.expected(cta),
                        round.arrivals, round.warps);
}

void bind_grid_enums(py::module_& m) {
  py::native_enum<Grid::Pause>(m, "Pause", "enum.Enum")
      .value("FINISHED", Grid::Pause::kFinished)
      .value("STALLED", Grid::Pause::kStalled)
      .value("BUSY", Grid::Pause::kBusy)
      .value("SLICE_OVER", Grid::Pause::kSliceOver)
      .finalize();
  py::native_enum<AddressFault>(m, "AddressFault", "enum.Enum")
      .value("MISALIGNED", AddressFault::kMisaligned)
      .value("STRAY", AddressFault::kStray)
      .value("OVERRUN", AddressFault::kOverrun)
      .finalize();
  py::native_enum<BarrierFault>(m, "BarrierFault", "enum.Enum")
      .value("NO_SUCH_BARRIER", BarrierFault::kNoSuchBarrier)
      .value("PART_OF_A_WARP", BarrierFault::kPartOfAWarp)
      .value("OTHER_COUNT", BarrierFault::kOtherCount)
      .value("OTHER_FORM", BarrierFault::kOtherForm)
      .finalize();
}

}  // namespace

void bind_grid(py::module_& m) {
  bind_grid_enums(m);
  constexpr auto kInside = py::return_value_policy::reference_internal;
  py::class_<Cta>(m, "Cta")
      .def_readonly("number", &Cta::number)
      .def_readonly("live_warps", &Cta::live_warps)
      .def_readonly("start_clock", &Cta::start_clock)
      .def("shared", [](Cta& cta) { return std::shared_ptr<Region>(cta.cluster.shared_from_this(), &cta.shared); })
      .def(
          "warp", [](Cta& cta, size_t index) { return cta.warps.at(index).get(); }, kInside)
      .def("barrier_round", &barrier_round);
  py::class_<Cluster, std::shared_ptr<Cluster>>(m, "Cluster")
      .def_readonly("number", &Cluster::number)
      .def(
          "cta", [](Cluster& cluster, size_t rank) { return cluster.ctas.at(rank).get(); }, kInside);
  py::class_<PythonGrid>(m, "Grid")
      .def(py::init<py::object, py::list, Detector&, Code&, Dim3, Dim3, Dim3, u32, u32, bool, u32, Region&,
                    std::vector<u64>>(),
           py::keep_alive<1, 4>(), py::keep_alive<1, 5>(), py::keep_alive<1, 13>())
      .def("run", &Grid::run)
      .def("admit", &Grid::admit)
      .def("shuffle",
           [](PythonGrid& grid, u64 seed, u32 wave) { grid.shuffle = std::make_shared<Shuffle>(seed, wave); })
      .def("take_cluster", &Grid::take_cluster)
      .def("adopt_all",
           [](PythonGrid& grid) {
             for (auto& cluster : grid.resident) grid.python.adopt(*cluster);
             return adopted(grid);
           })
      .def("warp_in_turn",
           [](PythonGrid& grid) { return grid.turn ? grid.python.adopt(*grid.turn) : py::handle(Py_None); })
      .def("position", &position)
      .def("notice_change", [](PythonGrid& grid) { ++grid.changes; })
      .def("adopted", &adopted)
      .def("close",
           [](PythonGrid& grid) {
             py::list clusters = adopted(grid);
             grid.python.close();
             return clusters;
           })
      .def_property_readonly("resident", [](const PythonGrid& grid) { return grid.resident.size(); })
      .def_property_readonly("unstarted", [](const PythonGrid& grid) { return grid.cluster_count - grid.next_cluster; })
      .def_readonly("instructions", &Grid::instructions)
      .def_readonly("changes", &Grid::changes)
      .def_readonly("quiet_spells", &Grid::quiet_spells)
      .def_readonly("spinning_sites", &Grid::spinning_sites)
      .def_readwrite("now", &Grid::now)
      .def_readwrite("stalled_at", &Grid::stalled_at)
      .def_readwrite("polls_global_memory", &Grid::polls_global_memory);
}

}  // namespace shmoo
