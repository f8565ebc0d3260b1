BUILD ?= build
PG_CONFIG ?= pg_config
MESON_FLAGS ?=
# The extension has a build folder for each server. $(BUILD)/extension links to the one built last.
EXTENSION_BUILD = $(BUILD)/extension-$(shell $(PG_CONFIG) --bindir | cksum | cut -d' ' -f1)

.PHONY: all program extension
all: program extension

program:
	@test -f $(BUILD)/build.ninja || meson setup $(BUILD) $(MESON_FLAGS)
	ninja -C $(BUILD)

extension:
	@test -f $(EXTENSION_BUILD)/build.ninja || meson setup $(EXTENSION_BUILD) -Dpg_config=$(PG_CONFIG) $(MESON_FLAGS)
	ninja -C $(EXTENSION_BUILD)
	@ln -sfn $(notdir $(EXTENSION_BUILD))/src/postgres $(BUILD)/extension
