# The server, a bridge, Mosquitto and a simulated plate:
#   docker compose -f docker/bridge/compose.yaml up --build
name: loopwise-bridge

x-bridge-image: &bridge-image
  build:
    context: ../..
    dockerfile: docker/plants.Dockerfile
    target: bridge
  init: true
  restart: unless-stopped

services:
  server:
    build:
      context: ../..
      dockerfile: docker/Dockerfile
    image: loopwise
    ports:
      - 127.0.0.1:50051:50051
    volumes:
      - data:/data
    restart: unless-stopped

  # It takes anyone, so its port is not published. A real broker needs a login and TLS.
  mosquitto:
    image: eclipse-mosquitto:2
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
    restart: unless-stopped

  bridge:
    <<: *bridge-image
    command: [loopwise, bridge, /plate.yaml, --connection, /data/connection.json, --server, "server:50051"]
    depends_on:
      server:
        condition: service_healthy
      mosquitto:
        condition: service_started
    volumes:
      - data:/data:ro
      - ./plate.yaml:/plate.yaml:ro

  plate:
    <<: *bridge-image
    command: [python, /plate.py, mosquitto, "1883"]
    depends_on: [mosquitto]
    volumes:
      - ./plate.py:/plate.py:ro

volumes:
  data:
