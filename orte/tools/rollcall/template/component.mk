# If pkg-config does not know Rollcall, its headers are looked for beside the `rollcall` on PATH.
# The shell finds that folder, as make would split its name at a space.
NEARBY = "$$(dirname "$$(realpath "$$(command -v rollcall)")")/../include"
ROLLCALL_CFLAGS := $(or $(shell pkg-config --cflags rollcall 2>/dev/null),-I$(NEARBY))
CFLAGS ?= -O2 -g -Wall -Wextra

mca_grpcomm_@NAME@.so: @NAME@.c
	$(CC) -std=c11 $(CFLAGS) $(ROLLCALL_CFLAGS) -fPIC -shared -Wl,--no-undefined -o $@ $<

check: mca_grpcomm_@NAME@.so
	rollcall check ./$<

clean:
	rm -f mca_grpcomm_@NAME@.so

.PHONY: check clean
