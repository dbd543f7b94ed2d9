name: split-mnist
family: continual
version: 1
description: Handwritten digits, two classes a day.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"
  - "Three types of incremental learning (van de Ven, Tuytelaars and Tolias, 2022)"
  - "Gradient-Based Learning Applied to Document Recognition (LeCun et al., 1998)"

data:
  name: mnist
  format: idx
  shape: [28, 28, 1]
  classes: 10
  rows: {train: 60000, test: 10000}
  fingerprint: 4e50d963298a476b
  hub: {path: ylecun/mnist}
  licence: none in the source; usually given as CC BY-SA 3.0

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
    settings:  # validation chose the warp, and chooses among a list at each budget
      gdumb: &recall {warp: 0.15, classifier: [perceptron, kernel]}
      gist: *recall
      herding: {cells: [null, 4]}
      joint: {classifier: [perceptron, kernel]}
  paper:  # the paper proposes this task and does not run it, so this only has more seeds
    <<: *standard
    seeds: 20
