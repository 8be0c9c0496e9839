"""What `shmoo explain` knows: finding kinds, CUDA error codes and MMA descriptors."""
