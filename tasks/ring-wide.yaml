name: ring-wide
family: episodic
version: 1
description: The hard ring among 32 dimensions, where ten observations do not settle a task.
citations:
  - "Episodic memory supports the acquisition of structured task representations (Lu, Hummos and Norman, 2024)"

world: ring
inputs: isotropic

params:
  angles: 12
  width: 32

protocols:
  standard: &full
    seeds: 30
    epochs: 5
    trials: 290
    settings:  # from the development worlds; at their defaults, em and no-em stay near chance
      em: &inference {inference_lr: 0.01, tolerance: 0.001}
      no-em: *inference
      no-em-reset: *inference
      perfect-em: *inference
      schema: *inference
  quick: {<<: *full, seeds: 5, epochs: 2, trials: 40}
  paper: *full
  development: {<<: *full, first_world: 30}  # for tuning
