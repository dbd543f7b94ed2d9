name: emnist-letters
family: vision
version: 1
description: The 26 handwritten letters of EMNIST-Letters, each with both its cases in one class.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"
  - "EMNIST: an Extension of MNIST to Handwritten Letters (Cohen et al., 2017)"

data:
  name: emnist-letters
  format: emnist-letters
  shape: [28, 28, 1]
  classes: 26
  rows: {train: 124800, test: 20800}
  fingerprint: 87f4e8f9a2a80c48
  licence: none in the source; derived from NIST Special Database 19

params:
  latent: 32
  crossfit: 0.5

protocols:
  quick:
    seeds: 2
    rows: {train: 2000, test: 500}
    encoder: {width: 16, epochs: 8, lr: 5e-3}
  standard:
    seeds: 10
    encoder: {width: 64, epochs: 20}
  paper:
    seeds: 50
    encoder: {width: 64, epochs: 20}
    encoder_per_seed: true
