# Every target but bench and deb uses the dev profile, so that they share a build.

.PHONY: help demo test test-mysql deb containers reference disks chaos saturate bench

help:
	@echo 'make demo       start a three-node service on this machine and open cctrl on it'
	@echo 'make test       run the tests on MariaDB'
	@echo 'make test-mysql run the main ones on MySQL'
	@echo 'make deb        build the Debian package'
	@echo 'make containers as root, test that package, its units and docker-compose.yml'
	@echo 'make reference  write docs/commands.md again'
	@echo 'make disks      as root, test full and stuck disks: [SERVER_DIR=...]'
	@echo 'make chaos      as root, strike a service with faults: [SEED=1] [FAULTS=40] [KINDS=kill,...]'
	@echo '                [DURABILITY=quorum|strict] [SERVER_DIR=folder of mariadbd or mysqld]'
	@echo 'make saturate   check that overload causes no failover: [SECONDS=600] [SERVER_DIR=...]'
	@echo 'make bench      compare with native replication, Group Replication and HAProxy: [ROUNDS=3]'
	@echo '                [PARTS=commits,catch-up,outage,restart,proxy,usage,growth,distance] [SERVER_DIR=...]'

# With exec, no shell is left in between to die of a Ctrl-C that was meant for cctrl.
demo:
	@scripts/install-packages.sh demo
	cargo build --locked
	@exec cargo run --locked --quiet --bin scheelite -- demo

# A cluster test mostly waits, so more of them run at once than there are cores.
test test-mysql: export RUST_TEST_THREADS ?= 3
test test-mysql: export TMPDIR := $(shell scripts/scratch-dir.sh)
test:
	@scripts/install-packages.sh test
	cargo test --locked --workspace

test-mysql:
	@scripts/install-packages.sh test
	scripts/test-mysql.sh

deb:
	@scripts/build-deb.sh

containers:
	scripts/check-install.sh

reference:
	cargo run --locked --bin scheelite -- manuals --dir target/manuals
	cp target/manuals/commands.md docs/

# Each of these that is set reaches the tests as SCHEELITE_NAME.
settings = $(foreach name,SEED FAULTS KINDS DURABILITY SECONDS PROGRAMS,$(if $($(name)),SCHEELITE_$(name)='$($(name))')) \
	$(if $(SERVER_DIR),SCHEELITE_TEST_SERVER_DIR='$(SERVER_DIR)')
ignored_test = $(strip $(settings)) cargo test --locked --workspace --test chaos -- \
	--ignored --nocapture --quiet --test-threads=1 --exact

disks:
	@scripts/install-packages.sh chaos
	$(strip $(settings)) cargo test --locked --workspace --test cluster -- --ignored disks::

chaos:
	@scripts/install-packages.sh chaos
	$(ignored_test) faults

saturate:
	@scripts/install-packages.sh demo
	$(ignored_test) saturation::causes_no_failover

bench:
	@scripts/install-packages.sh bench
	$(strip $(settings)) scripts/bench.sh $(if $(ROUNDS),--rounds '$(ROUNDS)') $(PARTS)
