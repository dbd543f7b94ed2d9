name: split-cifar100
family: continual
version: 1
description: Features of CIFAR-100 from a pretrained ResNet-18, ten classes a day.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"
  - "Three types of incremental learning (van de Ven, Tuytelaars and Tolias, 2022)"
  - "Learning Multiple Layers of Features from Tiny Images (Krizhevsky, 2009)"
  - "ResNet strikes back: An improved training procedure in timm (Wightman, Touvron and Jégou, 2021)"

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
  encoder: timm/resnet18.a1_in1k
  image_size: 160  # as on cifar100, with which it shares the features

protocols:
  quick:
    seeds: 2
    rows: {train: 2000, test: 500}
    sweep: {budget: [65536, 262144]}
  standard: &standard
    seeds: 5
    sweep: {budget: [65536, 262144, 1048576, 4194304]}  # 64, 256, 1,024 and 4,096 KiB
    settings:  # where validation chose others than the defaults
      joint: {layers: 1, steps: 15, hidden: 1024, lr: 0.003, noise: 0.6}
      gist: {layers: 1, steps: 8, hidden: 512, noise: 0.7, mean_bits: 6, dreams: 300}
      qda: {coordinates: 256, bits: 2, prior: 1}
      ppca: {noise: 4}
      slda: {bits: 6}
      # An example is best kept as one bit of each of its 512 numbers, until all examples fit.
      gdumb: &examples
        {bits: 1, resolution: 512, classifier: perceptron, layers: 1, steps: 8, hidden: 512, noise: 0.6}
      herding: *examples
      distil: {<<: *examples, moves: 20}
      er: &replay {bits: 1, resolution: 512, lr: 3e-3}
      icarl: *replay
      derpp: {bits: 1, resolution: 128, lr: 3e-3, logit_bits: 2, replayed: 256}
      kin: {kin: 2, coordinates: 128, bits: 2, prior: 1}  # untuned
    settings_at:
      64 KiB:
        ppca: {bits: 1.3}
        gdumb: &kernel {classifier: kernel, resolution: 128}
        herding: *kernel
        distil: *kernel
      4096 KiB: {gdumb: &finer {bits: 2}, herding: *finer, distil: *finer}
  paper:  # the paper has no such task, so this only has more seeds
    <<: *standard
    seeds: 20
