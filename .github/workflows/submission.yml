name: Submission

on:
  pull_request:
    paths: ["submissions/*/**", "results/**"]

permissions:
  contents: read

concurrency:
  group: submission-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    env:
      BENCH_ENGINE: docker
      HEAD: ${{ github.event.pull_request.head.sha }}
    steps:
      - uses: actions/checkout@v7  # the merge, whose first parent is the base branch
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Take the suite from the base branch, and the submission alone from the pull request
        shell: bash
        run: |
          git checkout --detach HEAD^1
          folder=$(git diff --name-only --no-renames -z "HEAD...$HEAD" | python3 scripts/changed_submission.py)
          git rm -r --quiet --ignore-unmatch -- "$folder"
          git checkout "$HEAD" -- "$folder"
          echo "FOLDER=$folder" >> "$GITHUB_ENV"
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install
        run: |
          pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch torchvision
          pip install --constraint constraints.txt --editable '.[language,pretrained]'
      - run: bench check --container "$FOLDER"
      - run: bench verify "$FOLDER"
