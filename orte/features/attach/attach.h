/* `rollcall attach`: the daemon of a rank runs gdb on it, and the head relays gdb's terminal. The
 * `request` of each message to or from the daemon is the client's id. */
#pragma once

#include "orte/proto/message.h"

typedef struct {
    uint32_t rank;
    const char *terminal; /* its type, or "" for none */
    uint32_t rows, columns;
    uint32_t session, job_number; /* for the head */
} attach_t;

#define ATTACH_MESSAGES(ROW)                                                                       \
    ROW(MSG_ATTACH, TO_LOCAL_JOB, code_attach)                                                     \
    ROW(MSG_KEYS, TO_LOCAL_JOB, code_data_body)                                                    \
    ROW(MSG_HANG_UP, TO_LOCAL_JOB, NULL)                                                           \
    ROW(MSG_SCREEN, TO_HEAD, code_data_body)                                                       \
    ROW(MSG_DETACHED, TO_HEAD, code_finished)
ATTACH_MESSAGES(DECLARE_MESSAGE)
