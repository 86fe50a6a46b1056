# One image for every host of docker-compose.yml: MariaDB, and all of Scheelite's programs.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM $BUILD_IMAGE AS build
WORKDIR /source
COPY . .
# A build image that has the programs already needs no Rust.
RUN [ -x /opt/scheelite/bin/scheelite ] || cargo install --locked --path . --root /opt/scheelite

FROM $BASE_IMAGE
RUN command -v mariadbd || { apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends mariadb-server mariadb-backup; }
# Each host makes its own data directory.
RUN rm -rf /var/lib/mysql /var/lib/apt/lists && \
    install -d -o mysql -g mysql -m 700 /var/lib/mysql /var/lib/scheelite /etc/scheelite /setup /run/mysqld && \
    ln -s /etc/scheelite/scheelite.cnf /etc/mysql/mariadb.conf.d/zz-scheelite.cnf
COPY --from=build /opt/scheelite/bin/ /usr/local/bin/
COPY packaging/docker/ /usr/local/bin/
USER mysql
CMD ["scheelite-host"]
