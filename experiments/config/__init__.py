"""All knowledge of Hydra: from a command line to requests, and from those to objects."""
