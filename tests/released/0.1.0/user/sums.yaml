name: sums
family: language
data: {problems: sums.jsonl}
params: {backbone: backbone}
protocols:
  standard:
    seeds: 1
    sizes: {phase_1: 4, phase_2: 4, validation: 2, seen: 2, watched: 1, test: 4, answered: 1}
    reply_tokens: 8
