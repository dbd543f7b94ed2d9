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
  paper:  # the paper has no such task, so this only has more seeds
    <<: *standard
    seeds: 20
