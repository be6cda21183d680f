.PHONY: run test bench

# The tests that need Gitea or Citus are shown as ignored where it is not installed.
WITH_CITUS := $(if $(wildcard $(shell pg_config --sharedir 2>/dev/null)/extension/citus.control),--features citus-tests)
WITH_GITEA := $(if $(shell command -v gitea),--features gitea-tests)

run:
	@scripts/install-prerequisites
	cargo run --locked --profile quick -- serve --demo

test:
	@scripts/install-prerequisites test
	cargo test --locked --workspace $(WITH_GITEA) $(WITH_CITUS) -- --test-threads 6

bench:
	@scripts/install-prerequisites
	cargo bench --locked --bench scale
