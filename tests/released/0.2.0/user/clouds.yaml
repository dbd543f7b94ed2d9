name: clouds
family: continual
description: Four clouds of points, two a day.
data:
  traces: clouds.csv
params: {days: 2}
protocols:
  standard:
    seeds: 2
    sweep: {budget: [1024, 4096]}
