"""The torch modules: teacher, student, readout and committee."""
