authors:
  - The consolibench maintainers
licence: MIT
requirements: []
