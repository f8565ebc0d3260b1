# A thin front for Meson. docs/install.md describes the targets and these variables.
BUILD ?= build
PG_CONFIG ?= pg_config
MESON_FLAGS ?=
VENV ?= $(BUILD)/venv
NEWEST ?= $(BUILD)/newest

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all program extension demo setup-build setup-test test test-build test-plain test-sanitized \
        test-newest lint format clean

# The extension has a build folder for each server. $(BUILD)/extension links to the one built last.
EXTENSION_BUILD = $(BUILD)/extension-$(shell $(PG_CONFIG) --bindir | cksum | cut -d' ' -f1)
SERVER_HEADER = $(shell $(PG_CONFIG) --includedir-server 2>/dev/null)/postgres.h
STRICT = -Dwerror=true -Dtests=true
SANITIZED = $(STRICT) -Db_sanitize=address,undefined -Db_lundef=false -Dbuildtype=debugoptimized \
            -Doptimization=1 -Dcuda=disabled
IN_VENV = PATH="$(abspath $(VENV))/bin:$$PATH"
PYTEST = $(VENV)/bin/python -m pytest -q $(PYTEST_FLAGS)

# $(call compile,FOLDER,FLAGS)
define compile
	@if [ ! -f $1/build.ninja ]; then meson setup $1 $2; elif [ -n "$(strip $2)" ]; then meson configure $1 $2; fi
	ninja -C $1
endef

# Building

all: program
	@if [ -f "$(SERVER_HEADER)" ]; then $(MAKE) extension; \
	else echo "The extension was not built: $(PG_CONFIG) leads to no PostgreSQL server headers."; fi

program:
	$(call compile,$(BUILD),$(MESON_FLAGS))

extension:
	$(call compile,$(EXTENSION_BUILD),-Dpg_config=$(PG_CONFIG) $(MESON_FLAGS))
	@ln -sfn $(notdir $(EXTENSION_BUILD))/src/postgres $(BUILD)/extension

clean:
	rm -rf $(BUILD)

# Installing what is missing

setup-build setup-test:
	@scripts/setup.sh $(@:setup-%=%)

$(VENV)/ready: pyproject.toml
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet 'pip>=25.1'
	$(VENV)/bin/pip install --quiet --no-compile --group test
	@touch $@

$(NEWEST)/bin/pg_config:
	micromamba create --quiet --yes --prefix $(abspath $(NEWEST)) --channel conda-forge \
	    postgresql=18 postgis=3.6 'gdal>=3.12' libgdal-pg libgdal-arrow-parquet

# The demo

$(BUILD)/town.osm.pbf: tools/town.py tools/pbf_writer.py
	python3 tools/town.py $@

demo: setup-build program extension $(if $(PBF),,$(BUILD)/town.osm.pbf)
	@scripts/demo.sh $(BUILD)/selion "$${PBF:-$(BUILD)/town.osm.pbf}"

# Checking

test: lint test-plain test-sanitized

test-build: setup-test $(VENV)/ready
	@$(MAKE) program extension MESON_FLAGS="$(STRICT) $(MESON_FLAGS)"

lint: test-build
	BUILD=$(BUILD) $(IN_VENV) scripts/lint.sh check $(FILES)

format: setup-test $(VENV)/ready
	$(IN_VENV) scripts/lint.sh format $(FILES)

test-plain: test-build
	meson test -C $(BUILD) --print-errorlogs
	meson test -C $(EXTENSION_BUILD) --print-errorlogs
	SELION_BUILD=$(BUILD) $(PYTEST)

test-sanitized: setup-test $(VENV)/ready
	@$(MAKE) program extension BUILD=$(BUILD)/sanitized MESON_FLAGS="$(SANITIZED)"
	UBSAN_OPTIONS=halt_on_error=1 meson test -C $(BUILD)/sanitized --print-errorlogs
	UBSAN_OPTIONS=halt_on_error=1 meson test -C $(BUILD)/sanitized/$(notdir $(EXTENSION_BUILD)) --print-errorlogs
	SELION_BUILD=$(BUILD)/sanitized scripts/sanitized.sh $(PYTEST) -m 'not no_sanitizer'

# A tree of its own, so that $(BUILD)/selion keeps the server that it had.
test-newest: setup-test $(VENV)/ready $(NEWEST)/bin/pg_config
	@$(MAKE) program extension BUILD=$(BUILD)/with-newest PG_CONFIG=$(abspath $(NEWEST))/bin/pg_config \
	    MESON_FLAGS="-Dwerror=true -Dcuda=disabled"
	SELION_BUILD=$(BUILD)/with-newest $(PYTEST) tests/postgres tests/cli
