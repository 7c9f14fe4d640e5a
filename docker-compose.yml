# A Dask cluster on this machine; docs/clusters.md is its manual.
#
#   (umask 077; printf 'HOST_UID=%s\nHOST_GID=%s\n' $(id -u) $(id -g) >> .env)
#   docker compose up --wait --scale worker=4
#   docker compose run --rm submit demo --store results/demo.zarr
#
# Every user of the host can reach every container's address, so a port either asks for a key,
# stays on its container's loopback, or (the dashboard) accepts no code.

x-container: &container
  image: ${COMPOSE_PROJECT_NAME}-node
  pull_policy: never
  user: &cluster-user ${HOST_UID:-1000}:${HOST_GID:-1000}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-tls: &tls
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /keys/dask.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /keys/dask.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /keys/dask.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /keys/dask.pem

x-only-tls: &only-tls
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"

x-prepared: &prepared
  prepare: { condition: service_completed_successfully, restart: true }

x-with-stores: &with-stores
  <<: *container
  volumes:
    - keys:/keys:ro
    - ${SWEEP_FOLDER:-.}:/work
    # One process compiles into this volume, under a lock; all others load from it.
    - kernels:/var/cache/kernels
  environment: &store-settings
    <<: *tls
    AWS_ENDPOINT_URL: ${S3_ENDPOINT:-http://s3:8333}
    AWS_DEFAULT_REGION: ${S3_REGION:-us-east-1}
    AWS_SHARED_CREDENTIALS_FILE: /keys/s3.ini
    AWS_EC2_METADATA_DISABLED: "true"
    DASK_DISTRIBUTED__DASHBOARD__LINK: http://127.0.0.1:${DASHBOARD_PORT:-8787}/status

x-dask-health: &dask-health
  test: [CMD, python3, -Sc, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  # Makes the keys on the first start, and ends.
  prepare:
    <<: *container
    command: python3 /opt/prepare.py
    working_dir: /
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER, SETGID, SETUID]
    network_mode: none
    environment:
      CLUSTER_USER: *cluster-user
      S3_USER: &s3-user "65532:65532"
      S3_ACCESS_KEY: ${S3_ACCESS_KEY:-sparsesweep}
      S3_SECRET_KEY: ${S3_SECRET_KEY:-}
      S3_PUBLISHED_AT: http://127.0.0.1:${S3_PORT:-8333}
    volumes:
      - ${SWEEP_FOLDER:-.}:/work
      - keys:/keys
      - s3-keys:/s3-keys
      - s3:/s3-data

  scheduler:
    <<: *container
    build:
      context: .
      args: [BASE_IMAGE]
    command: >-
      dask scheduler --protocol tls --port 8786 --dashboard-address :8787
      --preload sparsesweep.sweep.detached
    environment:
      <<: [*tls, *only-tls]
      DASK_SPARSESWEEP__DETACHED_DIRECTORY: /var/lib/detached
      # Without Dask's proxy, and without the pages that fetch logs and call stacks from workers.
      DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: >-
        ["distributed.http.health", "distributed.http.statics",
        "distributed.http.scheduler.json", "distributed.http.scheduler.prometheus"]
    depends_on: *prepared
    volumes:
      - keys:/keys:ro
      - detached:/var/lib/detached
    ports:
      - 127.0.0.1:${SCHEDULER_PORT:-8786}:8786
      - 127.0.0.1:${DASHBOARD_PORT:-8787}:8787
    healthcheck: *dask-health
    restart: unless-stopped

  worker:
    <<: *with-stores
    # Docker restarts a worker that ends, so it needs no nanny.
    command: dask worker tls://scheduler:8786 --nthreads 1 --no-nanny --dashboard-address 127.0.0.1:8787
    environment:
      <<: [*store-settings, *only-tls]
    scale: ${WORKERS:-2}
    depends_on:
      <<: *prepared
      scheduler: { condition: service_healthy }
    healthcheck: *dask-health
    restart: unless-stopped

  # docker compose run --rm submit WORKFLOW --store STORE [--detach] [--set KEY=VALUE]
  submit:
    <<: *with-stores
    profiles: [commands]
    entrypoint: sparsesweep run --scheduler tls://scheduler:8786
    command: --help

  # docker compose run --rm sparsesweep status STORE, or any other command
  sparsesweep:
    <<: *with-stores
    profiles: [commands]
    entrypoint: sparsesweep
    command: --help

  s3:
    <<: *container
    image: ${SEAWEEDFS_IMAGE:-chrislusf/seaweedfs:4.18}
    pull_policy: missing
    profiles: [s3]
    user: *s3-user
    entrypoint: weed server
    # The master, the volume server and the filer ask for no key, so they stay on loopback.
    command: >-
      -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1
      -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0 -volume.preStopSeconds=0
      -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -s3.iam=false -s3.config=/keys/identities.json
    environment:
      # S3's gRPC port, which can add users, cannot be turned off or bound apart. So it asks for a
      # certificate that no client has.
      WEED_GRPC_CA: /keys/grpc.pem
      WEED_GRPC_S3_CERT: /keys/grpc.pem
      WEED_GRPC_S3_KEY: /keys/grpc.pem
    depends_on: *prepared
    volumes:
      - s3-keys:/keys:ro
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
  keys:
  s3:
  s3-keys:
