# A test cluster without ssh: one head and two workers. See docs/containers.md.
name: rollcall-${USER:?USER must be set, to keep people who share a machine apart}

x-host: &host
  image: rollcall:latest
  pull_policy: never
  init: true
  secrets: [secret]
  environment:
    PORT: ${PORT:-31234}
    # With no value, these are passed on only if they are set: an empty one would hide every GPU.
    CUDA_VISIBLE_DEVICES:
    ROCR_VISIBLE_DEVICES:

services:
  head:
    <<: *host
    build:
      context: ../..
      dockerfile: contrib/docker/Dockerfile
    command: mpirun --join ${WORKERS:-2} --secret-file /run/secrets/secret -N 1 hello
  worker:
    <<: *host
    depends_on: [head]
    deploy:
      replicas: ${WORKERS:-2}
    command: rollcalld --join head:${PORT:-31234} --secret-file /run/secrets/secret --timeout 60

secrets:
  secret:
    file: ./secret
