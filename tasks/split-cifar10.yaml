name: split-cifar10
family: continual
version: 1
description: Traces of CIFAR-10 from a frozen autoencoder, two classes a day.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"
  - "Three types of incremental learning (van de Ven, Tuytelaars and Tolias, 2022)"
  - "Learning Multiple Layers of Features from Tiny Images (Krizhevsky, 2009)"

data:
  name: cifar10
  format: cifar
  shape: [32, 32, 3]
  classes: 10
  rows: {train: 50000, test: 10000}
  fingerprint: c47a89bd8d7a816e
  hub: {path: uoft-cs/cifar10, config: plain_text}
  licence: none in the source; cite the report

params:
  days: 5
  inputs: traces
  latent: 128

protocols:
  quick:
    seeds: 2
    rows: {train: 2000, test: 500}
    encoder: {width: 8, epochs: 6, lr: 5e-3}
    sweep: {budget: [8192, 32768]}
  standard: &standard
    seeds: 5
    encoder: {width: 16, epochs: 10, lr: 3e-3}  # the released one
    sweep: {budget: [8192, 32768, 131072, 524288]}  # 8, 32, 128 and 512 KiB
    settings:  # where validation chose others than the defaults
      gdumb: &recall {layers: 1, smoothing: 0, classifier: [perceptron, kernel]}
      gist: {<<: *recall, noise: 0.6, mean_bits: 6, balance: 1.5, spread: 1}
      distil: {bits: 3, move_lr: 0.15}
      kin: {kin: 3, coordinates: 100}
    settings_at:
      32 KiB: {qda: {bits: 6}, kin: {bits: 6}}
  paper:  # the paper proposes this task and does not run it, so this only has more seeds
    <<: *standard
    seeds: 20
