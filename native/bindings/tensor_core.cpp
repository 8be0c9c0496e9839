// The tensor cores: products on arrays, and what the matrix instructions are decoded into.
#include <pybind11/native_enum.h>

#include "bindings/bindings.hpp"
#include "matrix/warp_ops.hpp"
#include "matrix/warpgroup.hpp"

namespace shmoo {
namespace {

void check_shapes(const py::array& a, const py::array& b, const py::array* c) {
  const bool fits = a.ndim() == 2 && b.ndim() == 2 && a.shape(1) == b.shape(1);
  if (!fits || (c && (c->ndim() != 2 || c->shape(0) != a.shape(0) || c->shape(1) != b.shape(0))))
    throw py::value_error("expected A as (M, K), B as (N, K) and C as (M, N)");
}

void read_array(const py::array& array, Element element, int line_axis, Tiles& tiles) {
  if (array.itemsize() != bytes_of(element)) throw py::value_error("an array's items are not the size of its elements");
  const Extent extent{element, int(array.shape(line_axis)), int(array.shape(1 - line_axis))};
  tiles.read(extent, static_cast<const u8*>(array.data()), array.strides(line_axis), array.strides(1 - line_axis));
}

using BlockScales = std::tuple<py::array, py::array, Element>;  // of A and of B, and their type

py::array fused_sums(const Summation& summation, const py::array& a, Element a_type, const py::array& b, Element b_type,
                     const std::optional<py::array>& c, Element d_type, const std::optional<BlockScales>& scales,
                     const std::optional<py::array>& into) {
  check_shapes(a, b, c ? &*c : nullptr);
  Workspace& work = Workspace::of_this_thread();
  read_array(a, a_type, 1, work.a);
  read_array(b, b_type, 1, work.b);
  c ? read_array(*c, d_type, 0, work.d) : work.d.zero({d_type, work.a.width, work.b.width});
  if (scales) {
    const auto& [of_a, of_b, type] = *scales;
    check_shapes(of_a, of_b, nullptr);
    Tiles a_scales, b_scales;
    read_array(of_a, type, 1, a_scales);
    read_array(of_b, type, 1, b_scales);
    add_scaled_products(summation, work.a, work.b, a_scales, b_scales, work.d);
  } else {
    add_products(summation, work.a, work.b, work.d);
  }
  py::array d =
      into ? *into
           : py::array(bytes_of(d_type) == 2 ? py::dtype::of<u16>() : py::dtype::of<u32>(), {a.shape(0), b.shape(0)});
  check_shapes(a, b, &d);
  if (d.itemsize() != bytes_of(d_type) || (d.shape(1) > 1 && d.size() && d.strides(1) != d.itemsize()))
    throw py::value_error("the rows of D are not its elements end to end");
  work.d.write(static_cast<u8*>(d.mutable_data()), d.strides(0));
  return d;
}

Array<double> fma_chain(const Array<double>& a, const Array<double>& b, const Array<double>& c, u8 rounding) {
  check_shapes(a, b, &c);
  Array<double> d({c.shape(0), c.shape(1)}, c.data());
  add_double_products(Rounding(rounding), a.shape(0), b.shape(0), a.shape(1), a.data(), b.data(), d.mutable_data());
  return d;
}

Array<float> element_values(const Array<u32>& codes, Element element) {
  Array<float> values(std::vector<py::ssize_t>(codes.shape(), codes.shape() + codes.ndim()));
  std::transform(codes.data(), codes.data() + codes.size(), values.mutable_data(),
                 [&](u32 code) { return value_of(element, code); });
  return values;
}

std::shared_ptr<Layout> make_layout(Element element, const Array<u32>& offsets) {
  if (offsets.ndim() != 2) throw py::value_error("expected an offset for each line and column");
  return std::make_shared<Layout>(Extent{element, int(offsets.shape(0)), int(offsets.shape(1))}, offsets.data());
}

Fragment make_fragment(const Code& code, std::shared_ptr<Layout> layout, const std::vector<Operand>& registers) {
  for (Operand each : registers) code.checked(each);
  return {std::move(layout), registers};
}

// As (width, lines), which is how Python shapes a wgmma's operands.
py::array array_of(const Tiles& tiles) {
  py::array array(py::dtype("u" + std::to_string(bytes_of(tiles.element))), {tiles.lines, tiles.width});
  tiles.write(static_cast<u8*>(array.mutable_data()), array.strides(0));
  return array.attr("T");
}

std::vector<s64> issue(Warpgroup& group, std::shared_ptr<Wgmma> wgmma, std::shared_ptr<AsyncOp> op,
                       const SharedMatrix* a, const SharedMatrix& b, const std::optional<py::function>& multiply) {
  if (!multiply) return group.issue(std::move(wgmma), std::move(op), a, b, nullptr);
  return group.issue(wgmma, op, a, b, [multiply](const Tiles& a, const Tiles& b, Tiles& d) {
    const Element element = d.element;  // the call may use the workspace
    read_array((*multiply)(array_of(a), array_of(b), array_of(d)), element, 1, d);
  });
}

py::tuple inspect(const Warpgroup& group, const Wgmma& wgmma) {
  const Inspection found = group.inspect(wgmma);
  py::list writes;
  for (const LateWrite& each : found.late_writes)
    writes.append(
        py::make_tuple(each.warp, each.is_accumulator, each.site, each.by_wgmma, each.is_zero, each.is_from_stack));
  return py::make_tuple(found.a_descriptor, found.b_descriptor, found.descriptors_differ, found.adds_to_unwritten,
                        writes);
}

}  // namespace

void bind_tensor_core(py::module_& m) {
  py::native_enum<Element>(m, "Element", "enum.Enum")
      .value("E4M3", Element::kE4m3)
      .value("E5M2", Element::kE5m2)
      .value("E2M3", Element::kE2m3)
      .value("E3M2", Element::kE3m2)
      .value("E2M1", Element::kE2m1)
      .value("UE8M0", Element::kUe8m0)
      .value("UE4M3", Element::kUe4m3)
      .value("S8", Element::kS8)
      .value("U8", Element::kU8)
      .value("F16", Element::kF16)
      .value("BF16", Element::kBf16)
      .value("TF32", Element::kTf32)
      .value("F32", Element::kF32)
      .value("S32", Element::kS32)
      .finalize();
  py::class_<Summation>(m, "Summation").def(py::init<int, int, bool, bool, int>());
  m.def("fused_sums", &fused_sums);
  m.def("fma_chain", &fma_chain);
  m.def("element_values", &element_values);

  py::class_<Layout, std::shared_ptr<Layout>>(m, "Layout").def(py::init(&make_layout));
  py::class_<Fragment>(m, "Fragment").def(py::init(&make_fragment), py::arg(), py::arg().none(false), py::arg());
  py::class_<WarpProduct, OpData, std::shared_ptr<WarpProduct>>(m, "WarpProduct")
      .def(py::init<Summation, Fragment, Fragment, Fragment, Fragment>());
  py::class_<Wgmma, std::shared_ptr<Wgmma>>(m, "Wgmma")
      .def(py::init<Summation, Fragment, Fragment, Operand, Operand, Operand>());
  py::class_<SharedMatrix>(m, "SharedMatrix")
      .def(py::init<std::shared_ptr<Layout>, std::vector<Spread>>(), py::arg().none(false), py::arg());
  py::class_<Warpgroup>(m, "Warpgroup")
      .def(py::init<std::array<Warp*, Warpgroup::kWarps>>())
      .def("fence", &Warpgroup::fence)
      .def("inspect", &inspect)
      .def("issue", &issue)
      .def("compute", &Warpgroup::compute)
      .def("retire", &Warpgroup::retire);
}

}  // namespace shmoo
