"""What all the rest stands on: checks, arrays, devices, random streams, integrals and names."""
