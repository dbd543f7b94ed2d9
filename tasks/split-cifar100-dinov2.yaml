name: split-cifar100-dinov2
family: continual
version: 1
description: Features of CIFAR-100 from a pretrained DINOv2, ten classes a day.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"
  - "Three types of incremental learning (van de Ven, Tuytelaars and Tolias, 2022)"
  - "Learning Multiple Layers of Features from Tiny Images (Krizhevsky, 2009)"
  - "DINOv2: Learning Robust Visual Features without Supervision (Oquab et al., 2024)"

data:
  name: cifar100
  format: cifar100
  shape: [32, 32, 3]
  classes: 100
  rows: {train: 50000, test: 10000}
  fingerprint: d50159385695dba4
  hub: {path: uoft-cs/cifar100, config: cifar100}
  licence: none in the source; cite the report

params:
  days: 10
  encoder: facebook/dinov2-small
  image_size: 98  # 7 × 7 patches

protocols:
  quick:
    seeds: 2
    rows: {train: 2000, test: 500}
    sweep: {budget: [8 KiB, 32 KiB]}
  standard: &standard
    seeds: 5
    sweep: {budget: [8 KiB, 32 KiB, 128 KiB, 512 KiB]}
    settings:  # where validation chose others than the defaults
      joint: {layers: 1, steps: 30, hidden: 1024, lr: 0.002, noise: 0.6}
      gist: {layers: 1, steps: 8, hidden: 512, noise: 0.7, dreams: 300}
      qda: {coordinates: 160, bits: 2, prior: 1}
      slda: {bits: 6}
      # An example is best kept as one bit of each of its 384 numbers, which needs no axes.
      gdumb: &examples
        {bits: 1, resolution: 384, classifier: perceptron, layers: 1, steps: 8, hidden: 512, noise: 0.6}
      herding: *examples
      distil: {<<: *examples, moves: 20}
      er: &replay {bits: 1, resolution: 384, lr: 3e-3}
      icarl: *replay
      refined-replay: *replay
      derpp: {<<: *replay, logit_bits: 2, replayed: 256}
      kin: {kin: 2, coordinates: 128, bits: 2, prior: 1}  # untuned
    settings_at:
      8 KiB:
        slda: {bits: 2, share: 0.95}
        gdumb: &kernel {classifier: kernel, whitening: 0}
        herding: *kernel
        distil: *kernel
      32 KiB: {slda: {bits: 3}, ppca: {bits: 1.3}, gdumb: *kernel, herding: *kernel, distil: *kernel}
      512 KiB: {ppca: {rank: 48}}
  paper:  # the paper has no such task, so this only has more seeds
    <<: *standard
    seeds: 20
