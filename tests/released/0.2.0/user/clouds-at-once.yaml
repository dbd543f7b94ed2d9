name: clouds-at-once
family: vision
data:
  traces: clouds.csv
protocols:
  standard: {seeds: 2}
readout: {hidden: 16, epochs: 3}
