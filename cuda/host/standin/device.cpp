// The device: its properties, its state and its errors.
#include <cuda_runtime_api.h>

#include <cstddef>

#include "channel.h"

namespace {

int attribute(cudaDeviceAttr which) {
  int value = 0;
  cudaDeviceGetAttribute(&value, which, 0);
  return value;
}

void fill_from_attributes(cudaDeviceProp* out) {
  out->sharedMemPerBlock = attribute(cudaDevAttrMaxSharedMemoryPerBlock);
  out->regsPerBlock = attribute(cudaDevAttrMaxRegistersPerBlock);
  out->warpSize = attribute(cudaDevAttrWarpSize);
  out->memPitch = attribute(cudaDevAttrMaxPitch);
  out->maxThreadsPerBlock = attribute(cudaDevAttrMaxThreadsPerBlock);
  out->maxThreadsDim[0] = attribute(cudaDevAttrMaxBlockDimX);
  out->maxThreadsDim[1] = attribute(cudaDevAttrMaxBlockDimY);
  out->maxThreadsDim[2] = attribute(cudaDevAttrMaxBlockDimZ);
  out->maxGridSize[0] = attribute(cudaDevAttrMaxGridDimX);
  out->maxGridSize[1] = attribute(cudaDevAttrMaxGridDimY);
  out->maxGridSize[2] = attribute(cudaDevAttrMaxGridDimZ);
  out->totalConstMem = attribute(cudaDevAttrTotalConstantMemory);
  out->major = attribute(cudaDevAttrComputeCapabilityMajor);
  out->minor = attribute(cudaDevAttrComputeCapabilityMinor);
  out->textureAlignment = attribute(cudaDevAttrTextureAlignment);
  out->texturePitchAlignment = attribute(cudaDevAttrTexturePitchAlignment);
  out->multiProcessorCount = attribute(cudaDevAttrMultiProcessorCount);
  out->canMapHostMemory = attribute(cudaDevAttrCanMapHostMemory);
  out->concurrentKernels = attribute(cudaDevAttrConcurrentKernels);
  out->ECCEnabled = attribute(cudaDevAttrEccEnabled);
  out->asyncEngineCount = attribute(cudaDevAttrAsyncEngineCount);
  out->unifiedAddressing = attribute(cudaDevAttrUnifiedAddressing);
  out->memoryBusWidth = attribute(cudaDevAttrGlobalMemoryBusWidth);
  out->l2CacheSize = attribute(cudaDevAttrL2CacheSize);
  out->persistingL2CacheMaxSize = attribute(cudaDevAttrMaxPersistingL2CacheSize);
  out->maxThreadsPerMultiProcessor = attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
  out->streamPrioritiesSupported = attribute(cudaDevAttrStreamPrioritiesSupported);
  out->globalL1CacheSupported = attribute(cudaDevAttrGlobalL1CacheSupported);
  out->localL1CacheSupported = attribute(cudaDevAttrLocalL1CacheSupported);
  out->sharedMemPerMultiprocessor = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  out->regsPerMultiprocessor = attribute(cudaDevAttrMaxRegistersPerMultiprocessor);
  out->managedMemory = attribute(cudaDevAttrManagedMemory);
  out->concurrentManagedAccess = attribute(cudaDevAttrConcurrentManagedAccess);
  out->computePreemptionSupported = attribute(cudaDevAttrComputePreemptionSupported);
  out->canUseHostPointerForRegisteredMem = attribute(cudaDevAttrCanUseHostPointerForRegisteredMem);
  out->cooperativeLaunch = attribute(cudaDevAttrCooperativeLaunch);
  out->sharedMemPerBlockOptin = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  out->maxBlocksPerMultiProcessor = attribute(cudaDevAttrMaxBlocksPerMultiprocessor);
  out->accessPolicyMaxWindowSize = attribute(cudaDevAttrMaxAccessPolicyWindowSize);
  out->reservedSharedMemPerBlock = attribute(cudaDevAttrReservedSharedMemoryPerBlock);
  out->hostRegisterSupported = attribute(cudaDevAttrHostRegisterSupported);
  out->memoryPoolsSupported = attribute(cudaDevAttrMemoryPoolsSupported);
  out->clusterLaunch = attribute(cudaDevAttrClusterLaunch);
}

const char* error_text(const char* call, cudaError_t error) {
  const char* text = "initialization error";
  shmoo::standin::forward(call, error, &text);
  return text;
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* out, int device) {
  if (out) *out = {};
  const cudaError_t status = FORWARD(device, out, offsetof(cudaDeviceProp, name), offsetof(cudaDeviceProp, totalGlobalMem));
  if (status == cudaSuccess) fill_from_attributes(out);
  return status;
}

cudaError_t cudaDeviceGetAttribute(int* out, cudaDeviceAttr which, int device) { return FORWARD(out, which, device); }
cudaError_t cudaGetDeviceCount(int* out) { return FORWARD(out); }
cudaError_t cudaGetDevice(int* out) { return FORWARD(out); }
cudaError_t cudaChooseDevice(int* out, const cudaDeviceProp*) { return FORWARD(out); }
cudaError_t cudaSetDevice(int device) { return FORWARD(device); }
cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return FORWARD(device); }
cudaError_t cudaSetDeviceFlags(unsigned flags) { return FORWARD(flags); }
cudaError_t cudaGetDeviceFlags(unsigned* out) { return FORWARD(out); }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return FORWARD(); }
cudaError_t cudaCtxResetPersistingL2Cache() { return FORWARD(); }
cudaError_t cudaDeviceGetLimit(size_t* out, cudaLimit limit) { return FORWARD(out, limit); }
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) { return FORWARD(limit, value); }
cudaError_t cudaDeviceSynchronize() { return FORWARD(); }
cudaError_t cudaDeviceReset() { return FORWARD(); }
cudaError_t cudaDriverGetVersion(int* out) { return FORWARD(out, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* out) { return FORWARD(out, CUDART_VERSION); }
cudaError_t cudaProfilerStart() { return FORWARD(); }
cudaError_t cudaProfilerStop() { return FORWARD(); }

cudaError_t cudaGetLastError() { return FORWARD(); }
cudaError_t cudaPeekAtLastError() { return FORWARD(); }
const char* cudaGetErrorName(cudaError_t error) { return error_text(__func__, error); }
const char* cudaGetErrorString(cudaError_t error) { return error_text(__func__, error); }

}  // extern "C"
