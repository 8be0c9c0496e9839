"""A PTX emulator that checks ordering as well as computing values. See docs/emulator.md."""
