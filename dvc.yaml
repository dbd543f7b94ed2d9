# data → encoders → runs → boards. See docs/publishing.md.
vars:
  - run: bench run --container --no-track --data-dir data --out results
  - pack: python scripts/pack_results.py
  - leading: gdumb,herding,ncm,ppca,qda,slda,joint,er,icarl,gist,distil,kin

stages:
  data:
    foreach: [cifar10, cifar100, mnist, fashion-mnist, emnist-letters, gsm8k, math, svamp, gsm-hard, theoremqa, agieval, xquad]
    do:
      cmd: python scripts/gather_data.py ${item}
      outs:
        - data/${item}: {persist: true}

  # Frozen: an encoder's hash is in every id, so a new one would outdate all its task's records.
  encoders:
    foreach:
      cifar10-32: {task: cifar10, data: cifar10, latent: 32}
      cifar10-64: {task: capacity, data: cifar10, latent: 64}
      cifar10-128: {task: capacity, data: cifar10, latent: 128}
      cifar10-256: {task: capacity, data: cifar10, latent: 256}
      cifar10-512: {task: capacity, data: cifar10, latent: 512}
      cifar10-1024: {task: capacity, data: cifar10, latent: 1024}
      mnist-32: {task: mnist, data: mnist, latent: 32}
      mnist-64: {task: frontier, data: mnist, latent: 64}
      fashion-mnist-32: {task: fashion-mnist, data: fashion-mnist, latent: 32}
      emnist-letters-32: {task: emnist-letters, data: emnist-letters, latent: 32}
    do:
      frozen: true
      cmd: BENCH_DATA=data python scripts/release_encoder.py ${item.task} ${item.latent}
      deps: ["data/${item.data}"]
      outs:
        - tasks/encoders/${key}.safetensors: &in-git {cache: false, persist: true}

  # The records persist, so a stage that runs again does only the runs whose ids have changed.
  episodic:
    foreach:  # seeds 30 to 59 are the development worlds, which choose among the plain learners
      ring: &plane {plain: "logistic,episodes", seeds: 60}
      ring-hard: *plane
      ring-wide: {plain: episodes, seeds: 60}
      compositional: {plain: gru-tuned, seeds: 30}
    do:
      cmd:
        - ${run} --task ${key} --method all,schema
        - ${run} --task ${key} --method ${item.plain} --seeds ${item.seeds}
        - ${pack} ${key}
      deps: ["tasks/${key}.yaml", baselines/episodic, submissions/schema/method.py]
      params:
        - suite/consolibench/episodic/family.py: [Episodic.revision]
      outs:
        - results/${key}: *in-git

  vision:
    foreach: [cifar10, mnist, fashion-mnist]
    do:
      cmd:
        - ${run} --task ${item} --method all,daydream --set labels=A,all
        - ${pack} ${item}
      deps:
        - data/${item}
        - tasks/${item}.yaml
        - tasks/encoders/${item}-32.safetensors
        - baselines/vision
        - submissions/daydream/method.py
        - submissions/daydream/awake.py
      params: &vision-revision
        - suite/consolibench/vision/family.py: [Vision.revision]
      outs:
        - results/${item}: *in-git

  emnist-letters:
    cmd:
      - ${run} --task emnist-letters --method refiner,online,online-tuned,linear --set labels=A,all
      - ${run} --task emnist-letters --method ponder,replay,noise,vib,dropout
      - ${pack} emnist-letters
    deps:
      - data/emnist-letters
      - tasks/emnist-letters.yaml
      - tasks/encoders/emnist-letters-32.safetensors
      - baselines/vision
    params: *vision-revision
    outs:
      - results/emnist-letters: *in-git

  frontier:
    cmd:
      - ${run} --task frontier --method online,refiner,online-tuned,linear,dropout,vib,vib-encoder --set labels=A,all
      - ${pack} frontier
    deps: [data/mnist, tasks/frontier.yaml, tasks/encoders/mnist-64.safetensors, baselines/vision]
    params: *vision-revision
    outs:
      - results/frontier: *in-git

  capacity:
    cmd:
      - ${run} --task capacity --method online,noise,replay,dropout,refiner,online-tuned,linear
      - ${run} --task capacity --method online-tuned,linear --set labels=all
      - ${pack} capacity
    deps: [data/cifar10, tasks/capacity.yaml, tasks/encoders, baselines/vision]
    params: *vision-revision
    outs:
      - results/capacity: *in-git

  pretrained:
    foreach:
      noisy: {data: cifar10, methods: all, labels: "A,all"}
      cifar100: {data: cifar100, methods: "refiner,online,online-tuned,linear", labels: all}
    do:
      cmd:
        - ${run} --task ${key} --method ${item.methods} --set labels=${item.labels}
        - ${pack} ${key}
      deps: ["data/${item.data}", "tasks/${key}.yaml", baselines/vision]
      params: *vision-revision
      outs:
        - results/${key}: *in-git

  continual:
    foreach:
      split-cifar10: {data: cifar10, methods: "all,kin"}
      split-cifar100-dinov2: {data: cifar100, methods: "all,kin"}
      # The leading methods, and those that the claims need.
      split-mnist: {data: mnist, methods: "${leading},ranpac,refined-replay"}
      split-fashion-mnist: {data: fashion-mnist, methods: "${leading},ranpac,refined-replay"}
      split-cifar10-pixels: {data: cifar10, methods: "${leading},ranpac"}
      split-cifar100: {data: cifar100, methods: "${leading}"}
    do:
      cmd:
        - ${run} --task ${key} --method ${item.methods}
        - ${pack} ${key}
      deps: ["data/${item.data}", "tasks/${key}.yaml", baselines/continual, submissions/kin/method.py]
      params:
        - suite/consolibench/continual/family.py: [Continual.revision]
      outs:
        - results/${key}: *in-git

  gsm8k:
    cmd:
      - ${run} --task gsm8k --method all,binding
      - ${pack} gsm8k
    deps: [data/gsm8k, tasks/gsm8k.yaml, baselines/language, submissions/binding/method.py]
    params: &language-revision
      - suite/consolibench/language/task.py: [REVISION]
    outs:
      - results/gsm8k: *in-git

  # Frozen, as the encoders are.
  backbone:
    frozen: true
    cmd: python scripts/release_backbone.py
    outs:
      - tasks/backbones/chains: *in-git

  chains:
    cmd:
      - ${run} --task chains --method all,binding
      - ${pack} chains
    deps: [tasks/chains.yaml, tasks/backbones/chains, baselines/language, submissions/binding/method.py]
    params: *language-revision
    outs:
      - results/chains: *in-git

  budgets:
    foreach:
      chains-budget: tasks/backbones/chains
      gsm8k-budget: data/gsm8k
    do:
      cmd:
        - ${run} --task ${key} --method all
        - ${pack} ${key}
      deps: ["${item}", "tasks/${key}.yaml", baselines/language]
      params: *language-revision
      outs:
        - results/${key}: *in-git

  documents:
    foreach:
      facts: suite/consolibench/language/documents/data/facts.py
      xquad: data/xquad
    do:
      cmd:
        - ${run} --task ${key} --method all,tagging
        - ${run} --task ${key} --method keydiff --set spread=even  # the ablation of merge
        - ${pack} ${key}
      deps: ["${item}", "tasks/${key}.yaml", baselines/language, submissions/tagging/method.py]
      params: *language-revision
      outs:
        - results/${key}: *in-git

  # All but math score what was trained on GSM8K, which the cache keeps.
  language:
    foreach:
      math: math
      svamp: svamp
      gsm-hard: gsm-hard
      theoremqa: theoremqa
      logiqa: agieval
      gaokao-mathqa: agieval
    do:
      cmd:
        - ${run} --task ${key} --method online,refiner,finetune,lora
        - ${pack} ${key}
      deps: [data/gsm8k, "data/${item}", "tasks/${key}.yaml", baselines/language]
      params: *language-revision
      outs:
        - results/${key}: *in-git

  # It also writes the tables in the manual's results pages.
  boards:
    cmd: python scripts/write_boards.py
    deps: [results, scripts/write_boards.py]
    metrics:
      - docs/scores.json: {cache: false}
