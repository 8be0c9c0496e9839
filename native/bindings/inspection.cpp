// Looking into a CTA while it runs.
#include "bindings/bindings.hpp"
#include "core/breakpoints.hpp"

namespace shmoo {
namespace {

// For each byte, the site, agent and first lane of the last write that the detector remembers, or -1.
Array<s64> last_writes(Region& region) {
  const u64 lines = (region.size + kLineBytes - 1) / kLineBytes;
  std::vector<std::array<s64, 3>> writes(lines * kLineBytes, {-1, -1, -1});
  for (u64 index = 0; index < lines; ++index)
    region.line(index).for_each_access([&](u128 bytes, const Access& access) {
      for (; access.write && bytes; bytes &= bytes - 1)
        writes[index * kLineBytes + first_byte(bytes)] = {access.site, access.epoch.agent,
                                                          first_lane(access.epoch.lanes)};
    });
  return Array<s64>({py::ssize_t(region.size), py::ssize_t(3)}, reinterpret_cast<const s64*>(writes.data()));
}

// For each byte of a CTA's shared memory, whether a cp.async has yet to deliver it.
Array<bool> awaited_copies(Cta& cta) {
  Array<bool> awaited(cta.shared.size);
  bool* const flags = awaited.mutable_data();
  std::fill_n(flags, cta.shared.size, false);
  for (const auto& warp : cta.warps)
    for (const AsyncCopies::Batch& batch : warp->copies.batches())
      for_each_lane(batch.lanes, [&](int lane) {
        const u64 offset = uintptr_t(batch.targets[lane]) - uintptr_t(cta.shared.data);
        if (cta.shared.holds(offset, batch.size)) std::fill_n(flags + offset, batch.size, true);
      });
  return awaited;
}

}  // namespace

void bind_inspection(py::module_& m) {
  py::class_<Breakpoint, std::shared_ptr<Breakpoint>>(m, "Breakpoint")
      .def(py::init(&Breakpoint::set), py::keep_alive<1, 2>())
      .def("remove", &Breakpoint::remove);
  m.def("last_writes", &last_writes);
  m.def("awaited_copies", &awaited_copies);
}

}  // namespace shmoo
