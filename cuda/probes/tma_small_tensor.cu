// Do TMA loads fault on a tensor that is small and not dense, as NVIDIA bug 5736804 reports for Blackwell?
#include <deque>

#include <shmoo/diagnostic.cuh>
#include <shmoo/mbarrier.cuh>
#include <shmoo/tma.cuh>

namespace SHMOO_VARIANT {

using namespace shmoo;

using Element = uint32_t;
constexpr int kBoxRows = 32, kBoxColumns = 32, kBoxElements = kBoxRows * kBoxColumns;
constexpr int kColumns = 40;  // so that the second column of boxes hangs over the edge
constexpr int kBoxesAcross = 2;
constexpr int kThreads = 128;

__global__ void __launch_bounds__(kThreads)
    load_boxes(const __grid_constant__ CUtensorMap map, int first_row, Element* seen, Watchdog watchdog) {
  __shared__ alignas(128) Element box[kBoxElements];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    mbarrier_init(&full, 1);
    fence_mbarrier_init();
    mbarrier_arrive_expect_tx(&full, sizeof box);
    tma_load_2d(box, &map, &full, blockIdx.x % kBoxesAcross * kBoxColumns,
                first_row + blockIdx.x / kBoxesAcross * kBoxRows);
  }
  __syncthreads();
  mbarrier_wait(&full, 0, watchdog, "full");
  for (int i = threadIdx.x; i < kBoxElements; i += kThreads) seen[blockIdx.x * kBoxElements + i] = box[i];
}

// Element i of the allocation holds i + 1; TMA fills what lies outside the tensor with zeros.
std::vector<Element> boxes_in_order(int boxes, int rows, int pitch) {
  std::vector<Element> values;
  for (int box = 0; box < boxes; ++box)
    for (int i = 0; i < kBoxElements; ++i) {
      const int row = box / kBoxesAcross * kBoxRows + i / kBoxColumns;
      const int column = box % kBoxesAcross * kBoxColumns + i % kBoxColumns;
      values.push_back(row < rows && column < kColumns ? row * pitch + column + 1 : 0);
    }
  return values;
}

Result run(const Params& params) {
  constexpr int kPitches[] = {kColumns + 4, 4 * kColumns, kColumns / 2, kColumns};
  const int pitch = kPitches[params.choice("layout", {"padded", "sparse", "overlapping", "dense"})];
  const bool workaround = params.choice("workaround", {"off", "on"});
  const int first_row = params.choice("fault", {"none", "wrong_coordinate"});
  const long long kib = params.integer("kib", 4), tries = params.integer("tries", 1);
  if (kib < 1 || kib > 4096) throw Stop{"usage", "kib must be from 1 to 4096"};
  if (tries < 0 || tries * kib > 4 << 20) throw Stop{"usage", "tries must be 0 or more, and fit 4 GiB of tensors"};

  std::vector<Element> codes(kib * 1024 / sizeof(Element));
  for (size_t i = 0; i < codes.size(); ++i) codes[i] = i + 1;
  const uint64_t rows = (codes.size() - kColumns) / pitch + 1;
  const int boxes = kBoxesAcross * (rows / kBoxRows + 1);
  const auto encode = [&](const DeviceArray<Element>& tensor) {
    return encode_tiled_2d({tensor.data(), CU_TENSOR_MAP_DATA_TYPE_UINT32, rows, kColumns, pitch * sizeof(Element),
                            kBoxRows, kBoxColumns});
  };

  Result result;
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  result.add("driver", std::vector<int>{driver});
  result.add("bit_21", std::vector<uint64_t>{encode(DeviceArray<Element>(codes)).opaque[1] >> 21 & 1});

  // Every try keeps its tensor, so that the next lands somewhere new and some end up beside unmapped memory.
  std::deque<DeviceArray<Element>> tensors;
  const std::vector<Element> want = boxes_in_order(boxes, rows, pitch);
  std::vector<Element> got = want;
  DeviceArray<Element> seen(want.size());
  while (static_cast<long long>(tensors.size()) < tries && got == want) {
    CUtensorMap map = encode(tensors.emplace_back(codes));
    if (workaround) clear_descriptor_bit_21(map);
    check(cudaMemset(seen.data(), kPoisonByte, seen.bytes()), "cudaMemset");
    load_boxes<<<boxes, kThreads>>>(map, first_row, seen.data(), watchdog());
    synchronize();
    got = seen.download();
  }
  result.add("tries", std::vector<uint64_t>{tensors.size()});
  if (tries) result.compare("boxes", got, want, {want.size() / kBoxColumns, kBoxColumns});
  return result;
}

}  // namespace SHMOO_VARIANT

SHMOO_DIAGNOSTIC(run)
