"""Instruction definitions. Every module here is imported when the first instruction is decoded."""
