# The server, with a Python plant and a Go plant: docker compose -f docker/compose.yaml up --build
name: loopwise

x-plant: &plant
  depends_on:
    server:
      condition: service_healthy
  environment:
    LOOPWISE_ADDRESS: /data/connection.json
  volumes:
    - data:/data:ro
  init: true

services:
  server:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: loopwise
    environment:
      LOOPWISE_ADVERTISE: server:50051
    volumes:
      - data:/data
    restart: unless-stopped

  python-plant:
    <<: *plant
    build:
      context: ..
      dockerfile: docker/plants.Dockerfile
      target: python-plant
    command: ["--steps=3000", "--period=0.02"]

  go-plant:
    <<: *plant
    build:
      context: ..
      dockerfile: docker/plants.Dockerfile
      target: go-plant
    command: ["-steps=3000", "-period=20ms"]

volumes:
  data:
