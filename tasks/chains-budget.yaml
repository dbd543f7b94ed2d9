name: chains-budget
family: language
version: 1
description: The problems of chains, with a cache that may hold only a share of the tokens read.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"

data:
  generator: chains
  facts: 10
  lengths: [1, 2, 3, 4, 5, 6]  # the backbone was made on 1 to 4
  longer: [7, 8]
  licence: MIT

params:
  backbone: backbones/chains

ranked_by: accuracy

protocols:
  quick:
    sweep: {keep: [0.5, 0.167]}
    settings: &settings
      # Here a sink would be a slot less for the first fact.
      gist: {sinks: 0, start: mean}
      retrained: {sinks: 0, lr: 5e-4}  # the rate is better on validation than 2e-3
  standard:
    batch: 512  # the caches are small
    sizes: {seen: 64}
    training: {batch: 32}
    settings: *settings
    # A half, a third and a sixth, rounded up: three, two and one slots for a line of six tokens.
    sweep: {keep: [0.5, 0.334, 0.167]}
