/* A type of message is a row of a table. Each row registers itself as the program starts. */
#pragma once

#include "opal/util/codec.h"

typedef struct message message_t;

/* Where overlay.h takes a message. All but the first arrive once and in order, whatever links come
 * and go. */
typedef enum {
    UNNUMBERED,   /* to the handlers of whoever it is sent to; lost if a link is */
    TO_DAEMONS,   /* from the head */
    TO_LOCAL_JOB, /* from the head, to the handlers of one job on a host */
    TO_HEAD,      /* from a daemon */
    TO_SESSION,   /* from a daemon, to the handlers of the session that owns the job */
} delivery_t;

typedef struct message_row {
    const char *name;
    delivery_t delivery;
    void (*code_body)(codec_t *codec, message_t *message); /* or NULL */
    bool is_fixed;
    uint32_t number; /* on the wire: a hash of the name, unless it is fixed */
} message_row_t;

typedef const message_row_t *message_type_t;

/* A table of messages is given these two in turn. Each type is an array of one row, so that its
 * bare name is its address. */
#define DECLARE_MESSAGE(type, ...) extern message_row_t type[1];
#define DEFINE_MESSAGE(type, how, code)                                                            \
    DEFINE_MESSAGE_ROW(type, .delivery = (how), .code_body = (code))

#define DEFINE_MESSAGE_ROW(type, ...)                                                              \
    message_row_t type[1] = {{.name = #type, __VA_ARGS__}};                                        \
    __attribute__((constructor)) static void register_##type(void)                                 \
    {                                                                                              \
        message_type_register(type);                                                               \
    }

void message_type_register(message_row_t *row);
/* NULL if there is none. */
message_type_t message_type_numbered(uint32_t number);
/* Counts through all types, and gives NULL after the last. */
message_type_t message_type_at(size_t index);
