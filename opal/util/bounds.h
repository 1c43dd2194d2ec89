/* How large things may get. docs/security.md lists these for users. */
#pragma once

enum {
    MAX_HOSTS = 1000000, /* in a job, and in one expanded range */
    MAX_RANKS = 16 * 1024 * 1024,
    MAX_NAME_LENGTH = 255,     /* of a host */
    MAX_FILE_BYTES = 64 << 20, /* host, rank, app and parameter files */
    MAX_PRELOADED_FILES = 100000,
    MAX_FRAME_BYTES = 1 << 30,                  /* one message between daemons */
    MAX_PAYLOAD_BYTES = MAX_FRAME_BYTES - 4096, /* what one can carry */
    MAX_STRANGER_BYTES = 1024, /* one message before the sender has proved the secret */
    MAX_LINE_BYTES = 1 << 20,  /* a line of output that is kept whole */
};

/* What may wait unread in either direction of a `rollcall attach`. */
enum { MAX_DEBUGGER_BACKLOG = 16 << 20 };
