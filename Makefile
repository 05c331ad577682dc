# `make help` lists the targets. Each part of the tree adds its own in a .mk file.
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PACKAGES := rdkafka hiredis libuv libcurl libmicrohttpd yaml-0.1 jansson openssl libxxhash

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla $(WERROR)
PROJECT_CFLAGS = -std=c11 -D_GNU_SOURCE -pthread -fPIC -fvisibility=hidden $(WARNINGS) \
	-Iworker/include -Iworker -I. -I$(BUILD)/generated $(shell $(PKG_CONFIG) --cflags $(PACKAGES))
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -pthread -lm

SOURCES := $(filter-out worker/cli/penstock.c handlers/examples/%,$(wildcard worker/*/*.c handlers/*.c handlers/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)

all: $(BUILD)/penstock

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/internal.a: $(OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/penstock: $(BUILD)/obj/worker/cli/penstock.o $(BUILD)/internal.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

include $(wildcard worker/*/*.mk handlers/*/*.mk tests/*.mk tests/*/*.mk deploy/*.mk)
-include $(OBJECTS:.o=.d)
