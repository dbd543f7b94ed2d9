name: consolibench

services:
  bench:
    image: consolibench  # the server builds it: two builds of one tag would collide
    pull_policy: never
    profiles: [run]  # `up` starts the server alone
    depends_on:
      mlflow: {condition: service_healthy}
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      BENCH_TRACK_FILES: "1"  # the server is on this machine
    volumes:
      - work:/work
      - ../submissions:/work/submissions:ro

  mlflow:
    image: consolibench
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        TORCH: ${TORCH:-cpu}
    entrypoint: [mlflow, server]
    command:
      - --host=0.0.0.0
      - --allowed-hosts=mlflow:5000,localhost:5000,localhost:${MLFLOW_PORT:-5000},127.0.0.1:${MLFLOW_PORT:-5000}
      - --backend-store-uri=sqlite:////work/mlflow.db
      - --artifacts-destination=/work/artifacts
      - --workers=1
    environment:
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:${MLFLOW_PORT:-5000}:5000"]
    volumes: ["mlflow:/work"]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as u; u.urlopen('http://localhost:5000/health')"]
      interval: 5s
      retries: 24

volumes:
  work:
  mlflow:
