name: xquad
family: language
version: 1
description: An article is read and its cache compressed. Only then come people's questions on it.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"
  - "On the Cross-lingual Transferability of Monolingual Representations (Artetxe et al., 2020)"

data:
  name: xquad
  format: xquad
  files: [xquad/xquad.en.json]
  hub: {path: google/xquad, configs: [xquad.en], splits: [validation]}
  fingerprint: 434f76649c94bc18
  licence: CC BY-SA 4.0

protocols:
  quick: {max_tokens: 1024}
  standard: &tuned
    max_tokens: 1024
    # Chosen on five articles of validation.
    settings:
      kvzip: &few-bits {pooling: rms, bits: 3}
      attention-matching: *few-bits
      cartridge: *few-bits
    settings_at:
      1/8: {kvzip: {bits: 4}, attention-matching: {bits: 4}, cartridge: {bits: 4}}
  all: *tuned
