"""The parts of the probe `pv_patterns` that need NumPy, torch or the CuTe DSL."""
