# `make help` lists the targets. Each part of the tree adds its own in a .mk file, which may also add to
# GENERATED (files under $(BUILD)/generated that sources include) and TEST_TARGETS (what `make test` runs).

# SANITIZE=address, thread or fuzzer makes the same things in a folder of their own.
SANITIZE ?=
BUILD_ROOT ?= build
BUILD := $(BUILD_ROOT)$(SANITIZE:%=/%)
CFLAGS ?= $(if $(SANITIZE),-Og,-O2) -g
OBJCOPY ?= objcopy
PKG_CONFIG ?= pkg-config
# A folder, such as environment.yml makes, whose libraries are used in place of the system's.
ifdef LIBRARY_PREFIX
override PKG_CONFIG := PKG_CONFIG_PATH=$(LIBRARY_PREFIX)/lib/pkgconfig $(PKG_CONFIG)
override LDFLAGS += -Wl,-rpath,$(LIBRARY_PREFIX)/lib
endif
PACKAGES := rdkafka hiredis libuv libcurl libmicrohttpd yaml-0.1 jansson openssl libxxhash
OLDEST := 'rdkafka >= 2.0' 'libcurl >= 7.87' 'openssl >= 3'

VERSION := $(shell sed -n 's/^.define PENSTOCK_VERSION "\(.*\)"/\1/p' worker/include/penstock.h)
SONAME := libpenstock.so.$(firstword $(subst ., ,$(VERSION)))

SANITIZER_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZER_thread := -fsanitize=thread
SANITIZER_fuzzer := $(SANITIZER_address) -fsanitize=fuzzer-no-link
SANITIZER := $(SANITIZER_$(SANITIZE))

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla $(WERROR)
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES) 2>/dev/null || true))
PROJECT_CFLAGS = -std=c11 -D_GNU_SOURCE -pthread -fPIC -fvisibility=hidden $(WARNINGS) \
	-Iworker/include -Iworker -I. -I$(BUILD)/generated $(PACKAGE_CFLAGS)
LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES) 2>/dev/null || true) -pthread -lm

# Distributions add -flto to CFLAGS. The archive's names cannot be made local in such objects.
LTO := -fno-lto
COMPILE = $(CC) $(PROJECT_CFLAGS) $(SANITIZER) $(CPPFLAGS) $(CFLAGS) $(LTO)
# Links a rule's objects, then its archives.
LINK = $(CC) $(SANITIZER) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS)

SOURCES := $(filter-out worker/cli/penstock.c handlers/examples/%,$(sort $(shell find worker handlers -name '*.c')))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)

# Each job passes through these folders, and is a tenth quicker if GCC optimises them together, into one plain object.
JOIN_FLAGS := -flto -flinker-output=nolto-rel
ifeq ($(SANITIZE)$(shell $(CC) $(JOIN_FLAGS) -E -xc /dev/null >/dev/null 2>&1 || echo no),)
JOINED := $(filter $(addprefix $(BUILD)/obj/worker/,base/% model/% core/%),$(OBJECTS))
OBJECTS := $(filter-out $(JOINED),$(OBJECTS)) $(BUILD)/joined.o
$(JOINED): private LTO := -flto
endif

.PHONY: all help clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-print-directory

all: $(BUILD)/penstock $(BUILD)/libpenstock.a $(BUILD)/libpenstock.so ## Build the command and the libraries

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | expand -t 16

clean: ## Remove all that was built
	rm -rf $(BUILD_ROOT)

include $(wildcard worker/*/*.mk handlers/*.mk handlers/*/*.mk tests/*/*.mk deploy/*.mk deploy/*/*.mk) tests/tests.mk

# Rewritten only when it would differ, so that a change of flags rebuilds everything and nothing else does.
$(BUILD)/flags: export FLAGS := $(COMPILE) $(LDFLAGS) $(LIBS)
$(BUILD)/flags: FORCE
	@$(PKG_CONFIG) --exists --print-errors $(PACKAGES) || { echo 'Run tools/setup build to install these.'; exit 1; }
	@$(PKG_CONFIG) --exists --print-errors $(OLDEST) || { echo 'docs/deploy.md says how to get newer ones.'; exit 1; }
	@mkdir -p $(@D)
	@echo "$$FLAGS" | cmp -s - $@ || echo "$$FLAGS" > $@

$(BUILD)/obj/%.o: %.c $(BUILD)/flags | $(GENERATED)
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(BUILD)/joined.o: $(JOINED)
	@$(CC) $(CFLAGS) -fPIC $(JOIN_FLAGS) -flto=auto -r -nostdlib -o $@ $^

# Tests link this one, in which internal names can still be reached.
$(BUILD)/internal.a: $(OBJECTS)
	@rm -f $@ && $(AR) rcs $@ $^

# One object with its hidden names made local, so that none can clash with a name in the user's program.
$(BUILD)/libpenstock.a: $(OBJECTS)
	@$(CC) -r -nostdlib -o $(BUILD)/libpenstock.o $^
	@$(OBJCOPY) --localize-hidden $(BUILD)/libpenstock.o
	@rm -f $@ && $(AR) rcs $@ $(BUILD)/libpenstock.o

$(BUILD)/libpenstock.so.$(VERSION): $(OBJECTS) worker/libpenstock.map
	@$(LINK) -shared -Wl,-soname,$(SONAME) -Wl,--version-script,worker/libpenstock.map

$(BUILD)/libpenstock.so: $(BUILD)/libpenstock.so.$(VERSION)
	@ln -sf $(<F) $(BUILD)/$(SONAME) && ln -sf $(SONAME) $@

$(BUILD)/penstock: $(BUILD)/obj/worker/cli/penstock.o $(BUILD)/internal.a
	@echo "  LD  $@"
	@$(LINK)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
