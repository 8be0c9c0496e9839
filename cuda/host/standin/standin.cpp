// Stands in for the CUDA runtime and driver in a program that `shmoo check` runs. It is built on first use,
// as one translation unit because most of its compile time is the CUDA headers.
#include "channel.cpp"
#include "device.cpp"
#include "driver.cpp"
#include "launch.cpp"
#include "memory.cpp"
#include "streams.cpp"
