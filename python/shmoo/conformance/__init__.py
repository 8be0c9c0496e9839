"""Seeded test cases that run alike on a GPU and on the emulator, and recordings of what a GPU did."""
