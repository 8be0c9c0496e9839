"""Says whose bug it is, from the emulator and from a matrix of toolkits, ptxas levels and drivers."""
