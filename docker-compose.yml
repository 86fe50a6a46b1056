# Three database hosts and a connector. docs/docker.md tells how to use them.
x-image: &image
  image: ${SCHEELITE_IMAGE:-scheelite}
  init: true

x-host: &host
  <<: *image
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    setup:
      condition: service_completed_successfully
  # A host that the service has shunned is still a healthy container.
  healthcheck:
    test: mariadb-admin ping && trepctl status && cctrl -host $$(hostname) -c members
    interval: 5s
    timeout: 20s
    start_period: 2m

services:
  # It runs `scheelite init` once, and hands each host its folder.
  setup:
    <<: *image
    build:
      context: .
      args:
        - BUILD_IMAGE
        - BASE_IMAGE
    command: scheelite-setup
    user: root
    volumes:
      - setup:/setup
      - db1-config:/hosts/db1
      - db2-config:/hosts/db2
      - db3-config:/hosts/db3
      - connector-config:/hosts/connector

  db1:
    <<: *host
    hostname: db1
    volumes:
      - db1-config:/etc/scheelite:ro
      - db1-data:/var/lib/mysql
      - db1-state:/var/lib/scheelite

  db2:
    <<: *host
    hostname: db2
    volumes:
      - db2-config:/etc/scheelite:ro
      - db2-data:/var/lib/mysql
      - db2-state:/var/lib/scheelite

  db3:
    <<: *host
    hostname: db3
    volumes:
      - db3-config:/etc/scheelite:ro
      - db3-data:/var/lib/mysql
      - db3-state:/var/lib/scheelite

  connector:
    <<: *host
    hostname: connector
    command: scheelite-connector
    ports:
      - 127.0.0.1:${SCHEELITE_PORT-9999}:9999
    volumes:
      - connector-config:/etc/scheelite:ro
    healthcheck:
      test: cctrl -c 'wait protected 5s' && bash -c 'true </dev/tcp/127.0.0.1/9999'
      interval: 5s
      timeout: 20s
      start_period: 2m

volumes:
  setup:
  connector-config:
  db1-config:
  db1-data:
  db1-state:
  db2-config:
  db2-data:
  db2-state:
  db3-config:
  db3-data:
  db3-state:
