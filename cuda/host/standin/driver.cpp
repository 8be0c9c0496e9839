// The driver calls that programs built on the runtime make, and the entry-point calls that find them.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstring>
#include <initializer_list>
#include <utility>

#include "channel.h"

namespace {

// Programs often look up more than they call. A documented call that we lack gets one of these, so that
// only calling it stops the program.
constexpr int kPlaceholders = 128;
const char* placeholder_names[kPlaceholders];
int placeholders_used = 0;

template <int kIndex>
int placeholder() {
  return shmooUnsupported(placeholder_names[kIndex]);
}

template <int... kIndices>
void* placeholder_for(const char* name, std::integer_sequence<int, kIndices...>) {
  static constexpr int (*kFunctions[])() = {placeholder<kIndices>...};
  const int index = __atomic_fetch_add(&placeholders_used, 1, __ATOMIC_RELAXED);
  if (index >= kPlaceholders) shmooUnsupported(name);
  placeholder_names[index] = strdup(name);
  return reinterpret_cast<void*>(kFunctions[index]);
}

void* entry_point(const char* name) {
  if (shmoo::standin::forward("shmooIsDriverCall", name, strlen(name)).code != 1) return nullptr;
  for (const char* version : {"_v4", "_v2", ""}) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s", name, version);
    if (void* function = dlsym(RTLD_DEFAULT, symbol)) return function;
  }
  return placeholder_for(name, std::make_integer_sequence<int, kPlaceholders>());
}

}  // namespace

extern "C" {

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** out, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult* found) {
  *out = entry_point(name);
  if (found) *found = *out ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** out, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* found) {
  return cudaGetDriverEntryPointByVersion(name, out, CUDART_VERSION, flags, found);
}

CUresult cuGetProcAddress(const char* name, void** out, int, cuuint64_t, CUdriverProcAddressQueryResult* found) {
  *out = entry_point(name);
  if (found) *found = *out ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* out, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* dims, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* element_strides, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  return FORWARD(out, type, rank, address, dims, strides, box, element_strides, interleave, swizzle, promotion,
                 fill);
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* address) { return FORWARD(map, address); }

CUresult cuInit(unsigned) { return FORWARD(); }
CUresult cuDriverGetVersion(int* out) { return FORWARD(out, CUDA_VERSION); }
CUresult cuGetErrorName(CUresult error, const char** out) { return FORWARD(error, out); }
CUresult cuGetErrorString(CUresult error, const char** out) { return FORWARD(error, out); }

CUresult cuDeviceGet(CUdevice* out, int device) { return FORWARD(out, device); }
CUresult cuDeviceGetCount(int* out) { return FORWARD(out); }
CUresult cuDeviceGetName(char* out, int size, CUdevice device) { return FORWARD(out, size, device); }
CUresult cuDeviceTotalMem(size_t* out, CUdevice device) { return FORWARD(out, device); }
CUresult cuDeviceGetAttribute(int* out, CUdevice_attribute which, CUdevice device) { return FORWARD(out, which, device); }

// There is one context, and it is always current.
CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice device) { return FORWARD(out, device); }
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return FORWARD(device); }
#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext* out, CUctxCreateParams*, unsigned, CUdevice device) { return FORWARD(out, device); }
#endif
CUresult cuCtxDestroy(CUcontext) { return FORWARD(); }
CUresult cuCtxGetCurrent(CUcontext* out) { return FORWARD(out); }
CUresult cuCtxSetCurrent(CUcontext) { return FORWARD(); }
CUresult cuCtxPushCurrent(CUcontext) { return FORWARD(); }
CUresult cuCtxPopCurrent(CUcontext* out) { return FORWARD(out); }
CUresult cuCtxGetDevice(CUdevice* out) { return FORWARD(out); }
CUresult cuCtxSynchronize() { return FORWARD(); }

CUresult cuStreamCreate(CUstream* out, unsigned flags) { return FORWARD(out, flags); }
CUresult cuStreamDestroy(CUstream stream) { return FORWARD(stream); }
CUresult cuStreamSynchronize(CUstream stream) { return FORWARD(stream); }

CUresult cuMemAlloc(CUdeviceptr* out, size_t size) { return FORWARD(out, size); }
CUresult cuMemFree(CUdeviceptr pointer) { return FORWARD(pointer); }
CUresult cuMemGetInfo(size_t* free, size_t* total) { return FORWARD(free, total); }

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  return FORWARD(to, from, size, cudaMemcpyHostToDevice);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  return FORWARD(to, from, size, cudaMemcpyDeviceToHost);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return FORWARD(to, from, size, cudaMemcpyDeviceToDevice);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return FORWARD(to, from, size, cudaMemcpyHostToDevice, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return FORWARD(to, from, size, cudaMemcpyDeviceToHost, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return FORWARD(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return FORWARD(to, value, count, stream, sizeof value);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return FORWARD(to, value, count, stream, sizeof value);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return FORWARD(to, value, count, stream, sizeof value);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) { return cuMemsetD8Async(to, value, count, 0); }
CUresult cuMemsetD16(CUdeviceptr to, unsigned short value, size_t count) { return cuMemsetD16Async(to, value, count, 0); }
CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) { return cuMemsetD32Async(to, value, count, 0); }

}  // extern "C"
