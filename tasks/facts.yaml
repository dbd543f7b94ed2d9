name: facts
family: language
version: 1
description: A sheet of facts is read and its cache compressed. Only then is each fact asked for.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"

data:
  generator: facts
  facts: 62
  rows: 96
  licence: MIT

protocols:
  standard:
    sizes: {validation: 4, test: 16}
    # Chosen on three sheets of validation.
    settings: &settings
      kvzip: {pooling: [max, rms]}
    settings_at: &settings-at
      1/8: {kvzip: {bits: 8}, attention-matching: {bits: 8}, cartridge: {bits: 8}}
      1/32: {cartridge: {lr: 0.002}}  # on two of them
  all: {settings: *settings, settings_at: *settings-at}
