// The module itself, and what a decoder builds instructions from.
#include <pybind11/native_enum.h>

#include "bindings/bindings.hpp"
#include "core/control.hpp"
#include "core/convergence.hpp"
#include "core/grid_dependency.hpp"
#include "core/memory_ops.hpp"
#include "matrix/warp_ops.hpp"
#include "ops/table.hpp"

namespace shmoo {
namespace {

const OpTable& op_table() {
  static const OpTable table = [] {
    OpTable ops;
    for (auto add : {add_scalar_ops, add_control_ops, add_barrier_ops, add_warpgroup_op, add_memory_ops,
                     add_async_copy_ops, add_grid_dependency_ops, add_load_run_op, add_matrix_ops})
      add(ops);
    return ops;
  }();
  return table;
}

// Each op is (name, results, sources, options), and its options may be an OpData.
void add_op(const Code& code, Details& details, const py::tuple& spec) {
  Op& op = details.ops.emplace_back();
  if (!(op.run = op_table().find(spec[0].cast<std::string>()))) throw py::key_error(spec[0].cast<std::string>());
  size_t results = 0, sources = 0;
  for (py::handle result : spec[1]) op.results.at(results++) = code.checked_register(result.cast<Operand>());
  for (py::handle source : spec[2]) op.sources.at(sources++) = code.checked(source.cast<Operand>());
  if (py::isinstance<py::int_>(spec[3])) op.options = spec[3].cast<u64>();
  else op.options = reinterpret_cast<u64>(details.data.emplace_back(spec[3].cast<std::shared_ptr<OpData>>()).get());
}

void define(Code& code, u32 index, u32 site, const py::list& ops, size_t main, Operand guard, bool negated, u32 target,
            const std::vector<Operand>& reads, const std::vector<Operand>& writes,
            const std::vector<Operand>& address_reads, Taint taint, Meeting meeting, Operand members,
            const std::string& opcode) {
  if (site >= kMostSites) throw std::length_error("more than a million instructions have been decoded");
  Details details;
  for (py::handle spec : ops) add_op(code, details, spec.cast<py::tuple>());
  for (auto [rows, operands] :
       {std::pair{&details.reads, &reads}, {&details.writes, &writes}, {&details.address_reads, &address_reads}})
    for (Operand operand : *operands) rows->push_back(row_of(code.checked(operand)));
  details.main = main;
  details.taint = taint;
  details.meeting = meeting;
  details.members = code.checked(members);
  details.opcode = std::hash<std::string>()(opcode);
  code.define(index, site, guard == kNone ? guard : code.checked_register(guard), negated, target, std::move(details));
}

std::shared_ptr<MemorySite> make_site(Space space, u32 size, u32 count) {
  const u32 bytes = size * count;
  if (!bytes || size > 16 || count > 8 || bytes > kMostAccessBytes || bytes & (bytes - 1))
    throw py::value_error("no memory instruction has this shape");
  auto site = std::make_shared<MemorySite>();
  site->space = space;
  site->size = size;
  site->count = count;
  site->bytes = bytes;
  return site;
}

std::vector<Passing> passings(const std::vector<std::array<u64, 3>>& values) {
  std::vector<Passing> converted;
  for (const auto& [from, to, bytes] : values) converted.push_back({from, to, bytes});
  return converted;
}

void bind_op_enums(py::module_& m) {
  py::native_enum<Taint>(m, "Taint", "enum.Enum")
      .value("ANY", Taint::kAny)
      .value("COPY", Taint::kCopy)
      .value("ASSEMBLE", Taint::kAssemble)
      .value("SELECT", Taint::kSelect)
      .value("AND", Taint::kAnd)
      .value("OR", Taint::kOr)
      .value("SHUFFLE", Taint::kShuffle)
      .value("MATRIX", Taint::kMatrix)
      .value("MATRIX_OF_DOUBLES", Taint::kMatrixOfDoubles)
      .value("STORE", Taint::kStore)
      .finalize();
  py::native_enum<Meeting>(m, "Meeting", "enum.Enum")
      .value("NOBODY", Meeting::kNobody)
      .value("WARP", Meeting::kWarp)
      .value("WARP_UNORDERED", Meeting::kWarpUnordered)
      .value("MEMBERS", Meeting::kMembers)
      .finalize();
  py::native_enum<CtaValue>(m, "CtaValue", "enum.IntEnum")
      .value("INDEX", kCtaIndex)
      .value("CLUSTER_INDEX", kClusterIndex)
      .value("INDEX_IN_CLUSTER", kIndexInCluster)
      .value("RANK", kRank)
      .value("SM", kSm)
      .value("SHARED_BASE", kSharedBase)
      .finalize();
  py::native_enum<BarrierAction>(m, "BarrierAction", "enum.IntEnum")
      .value("SYNC", BarrierAction::kSync)
      .value("ARRIVE", BarrierAction::kArrive)
      .value("COUNT", BarrierAction::kCount)
      .value("ALL", BarrierAction::kAll)
      .value("ANY", BarrierAction::kAny)
      .finalize();
}

}  // namespace

void bind_code(py::module_& m) {
  bind_op_enums(m);
  m.attr("NONE") = kNone;
  m.attr("ROW") = sizeof(Row);
  m.attr("CORE_SCRATCH_ROWS") = kCoreScratchRows;
  m.attr("SCRATCH_ROWS") = kScratchRows;
  m.attr("LARGEST_STACK") = kLargestStack;
  m.attr("NAMED_BARRIERS") = kNamedBarriers;
  m.def("vector_bits", &vector_bits);
  m.def("has_op", [](const std::string& name) { return op_table().find(name) != nullptr; });

  py::class_<Code>(m, "Code")
      .def(py::init<u32, std::vector<u32>, const std::vector<u32>&, u32, u32, u64, bool>())
      .def("add_constant",
           [](Code& code, std::string_view values) {
             std::vector<Row> rows(values.size() / sizeof(Row));
             std::memcpy(rows.data(), values.data(), rows.size() * sizeof(Row));
             return code.add_constant(rows);
           })
      .def("define", &define);
  py::class_<OpData, std::shared_ptr<OpData>>(m, "OpData");
  py::class_<JumpTable, OpData, std::shared_ptr<JumpTable>>(m, "JumpTable").def(py::init<std::vector<u32>>());
  py::class_<ColumnLoad, OpData, std::shared_ptr<ColumnLoad>>(m, "ColumnLoad")
      .def(py::init([](const Code& code, u32 kin, const std::vector<Operand>& results) {
        for (Operand each : results) code.checked_register(each);
        return std::make_shared<ColumnLoad>(kin, results);
      }));
  using Passings = const std::vector<std::array<u64, 3>>&;
  py::class_<Call, OpData, std::shared_ptr<Call>>(m, "Call").def(
      py::init([](u32 index, Code& callee, Passings arguments, Passings results) {
        return std::make_shared<Call>(index, callee, passings(arguments), passings(results));
      }));
  py::class_<MemorySite, OpData, std::shared_ptr<MemorySite>>(m, "MemorySite")
      .def(py::init(&make_site))
      .def("at",
           [](MemorySite& site, Operand address, bool is_wide, s64 offset) {
             std::tie(site.address, site.is_wide, site.offset) = std::tie(address, is_wide, offset);
           })
      .def("within", [](MemorySite& site, u64 low, u64 high) { std::tie(site.low, site.high) = std::tie(low, high); })
      .def("order",
           [](MemorySite& site, u32 scope, bool acquires, bool releases, bool is_volatile) {
             site.scope = scope % kScopes;
             std::tie(site.acquires, site.releases, site.is_volatile) = std::tie(acquires, releases, is_volatile);
           })
      .def_readwrite("observes", &MemorySite::observes)
      .def_readwrite("polls", &MemorySite::polls)
      .def_property("values", nullptr, [](MemorySite& site, const std::vector<Operand>& rows) { site.values = rows; })
      .def_property("results", nullptr, [](MemorySite& site, const std::vector<Operand>& rows) { site.results = rows; })
      .def_property("compare", nullptr, [](MemorySite& site, Operand row) { site.compare = std::vector{row}; })
      .def_readwrite("update", &MemorySite::update)
      .def_readwrite("source", &MemorySite::source);
}

}  // namespace shmoo

PYBIND11_MODULE(_core, module) {
  shmoo::bind_shadow(module);
  shmoo::bind_outlook(module);
  shmoo::bind_code(module);
  shmoo::bind_warp(module);
  shmoo::bind_async_op(module);
  shmoo::bind_grid(module);
  shmoo::bind_tensor_core(module);
  shmoo::bind_inspection(module);
}
