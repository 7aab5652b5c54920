# System packages. `make deps GOAL` installs what GOAL needs; without `deps`, a missing package
# stops the build with the command that installs it.
.PHONY: deps packages

GOALS := $(or $(filter-out deps,$(MAKECMDGOALS)),bench test)

deps: ## install the packages that the other goals on the command line need
	@CC='$(CC)' .ci/packages install $(GOALS)

packages: | $(filter deps,$(MAKECMDGOALS))
	@CC='$(CC) $(CPPFLAGS)' .ci/packages check $(if $(MAKECMDGOALS),$(GOALS))
