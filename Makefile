# Both targets use the dev profile, so that they share a build.

.PHONY: help demo test

help:
	@echo 'make demo   start a three-node service on this machine and open cctrl on it'
	@echo 'make test   run every test on MariaDB, and the main ones on MySQL'

# With exec, no shell is left in between to die of a Ctrl-C that was meant for cctrl.
demo:
	@scripts/install-packages.sh demo
	cargo build --locked
	@exec cargo run --locked --quiet --bin scheelite -- demo

test:
	@scripts/install-packages.sh test
	cargo test --locked --workspace
	scripts/check-demo.sh
	scripts/test-mysql.sh
