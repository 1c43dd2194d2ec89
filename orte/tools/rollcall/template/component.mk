# If pkg-config does not know Rollcall, it is looked for beside the `rollcall` on PATH.
NEARBY := $(dir $(realpath $(shell command -v rollcall)))../lib/pkgconfig
ROLLCALL_CFLAGS := $(shell PKG_CONFIG_PATH="$$PKG_CONFIG_PATH:$(NEARBY)" pkg-config --cflags rollcall)
CFLAGS ?= -O2 -g -Wall -Wextra

mca_grpcomm_@NAME@.so: @NAME@.c
	$(CC) -std=c11 $(CFLAGS) $(ROLLCALL_CFLAGS) -fPIC -shared -Wl,--no-undefined -o $@ $<

check: mca_grpcomm_@NAME@.so
	rollcall check ./$<

clean:
	rm -f mca_grpcomm_@NAME@.so

.PHONY: check clean
