name: split-cifar10-pixels
family: continual
version: 1
description: The pixels of CIFAR-10, two classes a day.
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

protocols:
  quick:
    seeds: 2
    rows: {train: 2000, test: 500}
    sweep: {budget: [8 KiB, 32 KiB]}
  standard: &standard
    seeds: 5
    sweep: {budget: [8 KiB, 32 KiB, 128 KiB, 512 KiB]}
    settings:  # where validation chose others than the defaults
      joint: {classifier: convnet, steps: 500, batch: 64, lr: 0.01, mirror: true}
      ncm: {cells: 4}
      ppca: {cells: 4}
      slda: {cells: 4, shrinkage: 0.02}
      gdumb: {cells: 4, classifier: kernel}
      herding: {cells: 4}
      distil: {cells: 4}
      gist: {cells: 4, classifier: kernel, mean_bits: 8, balance: 1.5, spread: 1}
      er: &replay {bits: 4, resolution: 8, lr: 3e-3}
      icarl: *replay
      kin: {kin: 3}
    settings_at:
      8 KiB:
        gdumb: &coarse {cells: 3}
        herding: *coarse
        distil: *coarse
        gist: *coarse
        er: &tiny {resolution: 4}
        icarl: *tiny
      32 KiB: {er: &small {resolution: 6}, icarl: *small}
      512 KiB: {kin: {kin: 5}}
  paper:  # the paper has no such task, so this only has more seeds
    <<: *standard
    seeds: 20
