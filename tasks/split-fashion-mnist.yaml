name: split-fashion-mnist
family: continual
version: 1
description: Pictures of clothing, two classes a day.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"
  - "Three types of incremental learning (van de Ven, Tuytelaars and Tolias, 2022)"
  - "Fashion-MNIST: a Novel Image Dataset for Benchmarking Machine Learning Algorithms (Xiao, Rasul and Vollgraf, 2017)"

data:
  name: fashion-mnist
  format: idx
  shape: [28, 28, 1]
  classes: 10
  rows: {train: 60000, test: 10000}
  fingerprint: fb5e1f3f4ec2c5e6
  hub: {path: zalando-datasets/fashion_mnist}
  licence: MIT

params:
  days: 5

protocols:
  quick:
    seeds: 2
    rows: {train: 2000, test: 500}
    sweep: {budget: [8192, 32768]}
  standard: &standard
    seeds: 5
    sweep: {budget: [8192, 32768, 131072, 524288]}  # 8, 32, 128 and 512 KiB
    settings:  # among a list, validation chooses at each budget
      gdumb: &recall {classifier: [perceptron, kernel]}
      gist: *recall
      herding: {cells: [null, 4]}
      distil: {cells: 4, move_lr: 0.01}
      joint: {classifier: kernel}
  paper:  # the paper proposes this task and does not run it, so this only has more seeds
    <<: *standard
    seeds: 20
