PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/sdt
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
FISHDIR ?= $(DATADIR)/fish/vendor_completions.d
UNITDIR ?= $(PREFIX)/lib/systemd/system
INSTALL ?= install
# A cross build names a native sdt of the same version here: the man pages come from its help.
HELP_SDT ?= $(BUILD)/sdt

PACKAGING := src/packaging
# sdt looks for the jump engine's library from its own folder.
JUMPDIR := $(shell dirname "$(BINDIR)")/lib/sdt
RELEASE := sdt-$(VERSION)
RELEASE_FILES := .ci .clang-format .clang-tidy LICENSE Makefile README.md docs include probe-cache \
	src tests
# The last commit's time. In a release, every file has that time.
RELEASE_TIME = $(or $(SOURCE_DATE_EPOCH),$(shell test -e .git && git log -1 --format=%ct 2>/dev/null \
	|| stat -c %Y Makefile))
release_date = $(shell LC_ALL=C date -u -d @$(RELEASE_TIME) $1)
LIBRARY_FILE := libsdt.so.$(VERSION)
UNIT := sdt-record@.service
HEADERS := $(wildcard include/sdt/*.h)
DOCS := $(wildcard docs/*.*)

# The loader finds a library in /usr/local/lib only through its cache.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),true,/sbin/ldconfig)

.PHONY: man install uninstall dist deb
all: man
man: $(BUILD)/man/sdt.1

$(BUILD)/man/sdt.1: $(HELP_SDT) $(wildcard $(PACKAGING)/man/*)
	rm -rf $(@D)
	mkdir -p $(@D)
	awk -f $(PACKAGING)/man/pages.awk -v sdt=$(abspath $(HELP_SDT)) -v folder=$(@D) \
		-v version=$(VERSION) -v date=$(call release_date,+%F) $(PACKAGING)/man/sdt.1.in

install: all
	$(INSTALL) -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(BUILD)/sdt
ifeq ($(WITH_JUMP),yes)
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(JUMPDIR)" $(BUILD)/libsdt-jump.so
endif
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libsdt.a
	$(INSTALL) -m 644 $(BUILD)/libsdt.so.0 "$(DESTDIR)$(LIBDIR)/$(LIBRARY_FILE)"
	ln -sf $(LIBRARY_FILE) "$(DESTDIR)$(LIBDIR)/libsdt.so.0"
	ln -sf libsdt.so.0 "$(DESTDIR)$(LIBDIR)/libsdt.so"
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)/sdt" $(HEADERS)
	sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		-e 's|@VERSION@|$(VERSION)|' $(PACKAGING)/sdt.pc.in | \
		$(INSTALL) -D -m 644 /dev/stdin "$(DESTDIR)$(PKGCONFIGDIR)/sdt.pc"
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" $(BUILD)/man/*.1
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(DOCDIR)" README.md
	$(INSTALL) -D -m 644 -t "$(DESTDIR)$(DOCDIR)/docs" $(DOCS)
	$(INSTALL) -D -m 644 $(PACKAGING)/completion/sdt.bash "$(DESTDIR)$(BASHDIR)/sdt"
	$(INSTALL) -D -m 644 $(PACKAGING)/completion/sdt.zsh "$(DESTDIR)$(ZSHDIR)/_sdt"
	$(INSTALL) -D -m 644 $(PACKAGING)/completion/sdt.fish "$(DESTDIR)$(FISHDIR)/sdt.fish"
	sed 's|@BINDIR@|$(BINDIR)|' $(PACKAGING)/systemd/$(UNIT).in | \
		$(INSTALL) -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/$(UNIT)"
	$(LDCONFIG)

uninstall: man
	rm -f "$(DESTDIR)$(BINDIR)/sdt" "$(DESTDIR)$(PKGCONFIGDIR)/sdt.pc" "$(DESTDIR)$(DOCDIR)/README.md" \
		"$(DESTDIR)$(BASHDIR)/sdt" "$(DESTDIR)$(ZSHDIR)/_sdt" "$(DESTDIR)$(FISHDIR)/sdt.fish" \
		"$(DESTDIR)$(UNITDIR)/$(UNIT)" "$(DESTDIR)$(JUMPDIR)/libsdt-jump.so" \
		$(patsubst %,"$(DESTDIR)$(LIBDIR)/%",libsdt.a libsdt.so libsdt.so.0 $(LIBRARY_FILE)) \
		$(HEADERS:include/%="$(DESTDIR)$(INCLUDEDIR)/%") $(DOCS:%="$(DESTDIR)$(DOCDIR)/%")
	for page in $(BUILD)/man/*.1; do rm -f "$(DESTDIR)$(MANDIR)/man1/$${page##*/}"; done
	for folder in "$(DESTDIR)$(INCLUDEDIR)/sdt" "$(DESTDIR)$(DOCDIR)/docs" "$(DESTDIR)$(DOCDIR)" \
			"$(DESTDIR)$(JUMPDIR)"; do \
		test ! -d "$$folder" || rmdir --ignore-fail-on-non-empty "$$folder"; \
	done
	$(LDCONFIG)

dist:
	mkdir -p $(BUILD)
	tar -c -f $(BUILD)/$(RELEASE).tar.gz -I 'gzip -9n' --transform='s|^|$(RELEASE)/|S' \
		--sort=name --owner=0 --group=0 --numeric-owner --mode=go=u,go-w \
		--mtime=@$(RELEASE_TIME) --exclude=__pycache__ $(RELEASE_FILES)

# From the release's own files, so that a file missing from it shows.
deb: dist
	rm -rf $(BUILD)/deb
	mkdir $(BUILD)/deb
	tar -x -f $(BUILD)/$(RELEASE).tar.gz -C $(BUILD)/deb
	cp -r $(PACKAGING)/debian $(BUILD)/deb/$(RELEASE)/
	cd $(BUILD)/deb/$(RELEASE) && cp LICENSE debian/copyright && \
		sed 's/@VERSION@/$(VERSION)/; s/@DATE@/$(call release_date,-R)/' \
			debian/changelog.in >debian/changelog && \
		env -u MAKEFLAGS -u BUILD -u CFLAGS -u SANITIZE dpkg-buildpackage --build=binary --no-sign
	rm -rf $(BUILD)/deb/$(RELEASE)
