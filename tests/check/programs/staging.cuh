#pragma once

__device__ inline void stage(int* slot, int value) { *slot = value; }
