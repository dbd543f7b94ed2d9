name: small-ring
family: episodic
world: ring
inputs: clusters
params: {angles: 4}
protocols:
  standard: {seeds: 2, epochs: 2, trials: 5}
