# Installing and packaging. docs/deploy.md is the guide.
.PHONY: install uninstall deb dist test-packaging

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
DOCDIR ?= $(DATADIR)/doc/penstock
LDCONFIG ?= ldconfig

MANUALS := $(addprefix $(BUILD)/manual/penstock.,1 bash fish)
TEST_PROGRAMS += $(MANUALS)
# So that `make` and then `sudo make install` leaves no file of root's in the tree.
all: $(MANUALS)

$(BUILD)/manual/manual: $(BUILD)/obj/deploy/package/manual.o $(BUILD)/internal.a
	@mkdir -p $(@D)
	@$(LINK)

$(MANUALS): $(BUILD)/manual/penstock.%: $(BUILD)/manual/manual
	@$< $* > $@

DOCUMENTS := $(wildcard README.md LICENSE docs/*.* docs/*/*.*)
REFRESH_LINKER = [ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || $(LDCONFIG)

install: all ## Install under PREFIX (/usr/local), inside DESTDIR if given
	install -D -m 755 $(BUILD)/penstock "$(DESTDIR)$(BINDIR)/penstock"
	install -D -m 644 worker/include/penstock.h "$(DESTDIR)$(INCLUDEDIR)/penstock.h"
	install -d "$(DESTDIR)$(LIBDIR)/pkgconfig"
	install -m 644 $(BUILD)/libpenstock.a $(BUILD)/libpenstock.so.$(VERSION) "$(DESTDIR)$(LIBDIR)"
	ln -sf libpenstock.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libpenstock.so"
	@sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR:$(PREFIX)/%=$${prefix}/%)|' \
		-e 's|@INCLUDEDIR@|$(INCLUDEDIR:$(PREFIX)/%=$${prefix}/%)|; s|@VERSION@|$(VERSION)|; s|@LIBS@|$(LIBS)|' \
		deploy/package/penstock.pc.in > "$(DESTDIR)$(LIBDIR)/pkgconfig/penstock.pc"
	@chmod 644 "$(DESTDIR)$(LIBDIR)/pkgconfig/penstock.pc"
	install -D -m 644 $(BUILD)/manual/penstock.1 "$(DESTDIR)$(DATADIR)/man/man1/penstock.1"
	install -D -m 644 $(BUILD)/manual/penstock.bash "$(DESTDIR)$(DATADIR)/bash-completion/completions/penstock"
	install -D -m 644 $(BUILD)/manual/penstock.fish "$(DESTDIR)$(DATADIR)/fish/vendor_completions.d/penstock.fish"
	@set -e; for file in $(DOCUMENTS); do install -D -m 644 $$file "$(DESTDIR)$(DOCDIR)/$$file"; done
	@$(REFRESH_LINKER)

uninstall: ## Remove what `make install` put there
	rm -f "$(DESTDIR)$(BINDIR)/penstock" "$(DESTDIR)$(INCLUDEDIR)/penstock.h" \
		$(foreach file,libpenstock.a libpenstock.so $(SONAME) libpenstock.so.$(VERSION) pkgconfig/penstock.pc,"$(DESTDIR)$(LIBDIR)/$(file)") \
		$(foreach file,man/man1/penstock.1 bash-completion/completions/penstock fish/vendor_completions.d/penstock.fish,"$(DESTDIR)$(DATADIR)/$(file)")
	@rm -f $(foreach file,$(DOCUMENTS),"$(DESTDIR)$(DOCDIR)/$(file)")
	@[ ! -d "$(DESTDIR)$(DOCDIR)" ] || find "$(DESTDIR)$(DOCDIR)" -type d -empty -delete
	@$(REFRESH_LINKER)

deb: all ## Make a Debian package for this system, in the build folder
	@tools/setup deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) -s install DESTDIR=$(BUILD)/deb/root PREFIX=/usr LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	@deploy/package/deb $(BUILD)/deb/root $(VERSION) $(BUILD)

# The folder whose librdkafka the archive carries.
DIST_LIBRARIES ?= $(BUILD_ROOT)/env
DIST := penstock-$(VERSION)-linux-$(shell uname -m)

$(BUILD_ROOT)/env/lib/librdkafka.so.1:
	@command -v micromamba >/dev/null || { echo 'Install micromamba, or set DIST_LIBRARIES.'; exit 1; }
	micromamba create --yes --quiet --prefix $(abspath $(BUILD_ROOT)/env) --file environment.yml

dist: all $(DIST_LIBRARIES)/lib/librdkafka.so.1 ## Make a relocatable archive with a current librdkafka
	@test -z "$(LIBRARY_PREFIX)" || { echo "The archive uses the system's TLS, so leave out LIBRARY_PREFIX."; exit 1; }
	@tools/setup dist
	@rm -rf $(BUILD)/dist
	@$(MAKE) -s install DESTDIR=$(BUILD)/dist PREFIX=/$(DIST)
	@deploy/package/archive $(BUILD)/dist/$(DIST) $(abspath $(DIST_LIBRARIES)) $(BUILD)/$(DIST).tar.gz

test-packaging: ## Test the packages of the last commit, and deploy/ (ARGS='-k "not image"' needs no root)
	@tools/setup build test deb dist ship
	$(PYTHON) -m pytest tests/packaging $(ARGS)
