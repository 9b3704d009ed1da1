"""The parts of jit-fuzz: a grammar and its generator, what runs the programs, and a reducer."""
