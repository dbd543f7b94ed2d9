authors:
  - The consolibench authors
licence: MIT
requirements: []
