name: split-digits
family: continual
version: 1
description: Scikit-learn's 8 × 8 digits, two classes a day. A demonstration that needs no download.
citations:
  - "Why the Brain Consolidates: Predictive Forgetting for Optimal Generalisation (Fountas et al., 2026)"
  - "Three types of incremental learning (van de Ven, Tuytelaars and Tolias, 2022)"
  - "Optical Recognition of Handwritten Digits (Alpaydin and Kaynak, 1998)"

data:
  name: digits
  format: digits
  shape: [8, 8, 1]
  classes: 10
  rows: {train: 1297, test: 500}
  fingerprint: 754c04f5223ee9fa
  licence: CC BY 4.0

params:
  days: 5

protocols:
  quick:
    seeds: 2
    rows: {train: 600, test: 200}
    params: {days: 2}
    sweep: {budget: [4096, 524288]}
    settings: &short  # these few small images need little training
      gdumb: &recall {steps: 8, hidden: 64, layers: 1, lr: 0.03, warp: 0}
      gist: {<<: *recall, dreams: 300}
      joint: *recall
      distil: {moves: 10}
      qda: {cells: 3}
      ranpac: {cells: 3, width: 300}
      finetune: &network {steps: 30, lr: 0.01}
      ewc: *network
      lwf: *network
      sleep-replay: *network
      er: &replay {steps: 40, lr: 0.02}
      derpp: *replay
      icarl: *replay
      refined-replay: {<<: *replay, refiner_steps: 20}
      generative-replay: {<<: *replay, vae_steps: 80}
  standard:
    seeds: 5
    sweep: {budget: [2048, 4096, 8192]}
    settings:
      <<: *short
      gdumb: &kernel {<<: *recall, classifier: kernel}  # which validation chose
      gist: {<<: *kernel, dreams: 300}
      joint: *kernel
    settings_at:
      2 KiB: {gist: {classifier: perceptron}}
