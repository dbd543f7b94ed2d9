name: blobs
family: vision
description: Three clouds of points.
data:
  traces: blobs.csv
protocols:
  standard: {seeds: 2}
readout: {hidden: 16, epochs: 3}
