# A Dask cluster on this machine; docs/clusters.md is its manual.
#
#   printf 'HOST_UID=%s\nHOST_GID=%s\n' $(id -u) $(id -g) >> .env
#   docker compose up --wait --scale worker=4
#   docker compose run --rm submit demo --store results/demo.zarr

x-container: &container
  image: ${COMPOSE_PROJECT_NAME}-node
  pull_policy: never
  user: ${HOST_UID:-1000}:${HOST_GID:-1000}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-with-stores: &with-stores
  <<: *container
  volumes:
    - ${SWEEP_FOLDER:-.}:/work
    # One process compiles into this volume, under a lock; all others load from it.
    - kernels:/var/cache/kernels
  environment:
    AWS_ENDPOINT_URL: ${S3_ENDPOINT:-http://s3:8333}
    AWS_REGION: ${S3_REGION:-us-east-1}
    AWS_ACCESS_KEY_ID: &access-key ${S3_ACCESS_KEY:-sparsesweep}
    AWS_SECRET_ACCESS_KEY: &secret-key ${S3_SECRET_KEY:-local-use-only}
    AWS_EC2_METADATA_DISABLED: "true"
    DASK_DISTRIBUTED__DASHBOARD__LINK: http://127.0.0.1:${DASHBOARD_PORT:-8787}/status

x-dask-health: &dask-health
  test: [CMD, python3, -Sc, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  scheduler:
    <<: *container
    build:
      context: .
      args: [BASE_IMAGE]
    command: dask scheduler --port 8786 --dashboard-address :8787 --preload sparsesweep.sweep.detached
    environment:
      DASK_SPARSESWEEP__DETACHED_DIRECTORY: /var/lib/detached
    volumes:
      - detached:/var/lib/detached
    ports:
      - 127.0.0.1:${SCHEDULER_PORT:-8786}:8786
      - 127.0.0.1:${DASHBOARD_PORT:-8787}:8787
    healthcheck: *dask-health
    restart: unless-stopped

  worker:
    <<: *with-stores
    # Docker restarts a worker that ends, so it needs no nanny.
    command: dask worker tcp://scheduler:8786 --nthreads 1 --no-nanny --dashboard-address 127.0.0.1:8787
    scale: ${WORKERS:-2}
    depends_on:
      scheduler: { condition: service_healthy }
    healthcheck: *dask-health
    restart: unless-stopped

  # docker compose run --rm submit WORKFLOW --store STORE [--detach] [--set KEY=VALUE]
  submit:
    <<: *with-stores
    profiles: [commands]
    entrypoint: sparsesweep run --scheduler tcp://scheduler:8786
    command: --help

  # docker compose run --rm sparsesweep status STORE, or any other command
  sparsesweep:
    <<: *with-stores
    profiles: [commands]
    entrypoint: sparsesweep
    command: --help

  s3:
    image: ${SEAWEEDFS_IMAGE:-chrislusf/seaweedfs:4.18}
    profiles: [s3]
    init: true
    entrypoint: weed server
    # Only the S3 port asks for keys, so the others stay on the container's loopback.
    command: >-
      -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1
      -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0 -volume.preStopSeconds=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: *access-key
      AWS_SECRET_ACCESS_KEY: *secret-key
    volumes:
      - s3:/data
    ports:
      - 127.0.0.1:${S3_PORT:-8333}:8333
    healthcheck:
      # Healthy once S3 answers and the bucket `sweeps` exists, which the last command sees to.
      test: >-
        wget -qO /dev/null http://127.0.0.1:8333/healthz &&
        { wget -qO /dev/null http://127.0.0.1:8888/buckets/sweeps/ ||
        echo s3.bucket.create -name sweeps | weed shell -master=127.0.0.1:9333; }
      interval: 5s
      timeout: 10s
      retries: 6
      start_period: 60s
    restart: unless-stopped

volumes:
  kernels:
    # One for each user id, since another could not add to what the first has compiled.
    name: ${COMPOSE_PROJECT_NAME}_kernels_${HOST_UID:-1000}
  detached:
  s3:
