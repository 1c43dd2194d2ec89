/* A message of every type, with every list in it holding something. */
#pragma once

#include "orte/proto/message.h"

enum { SAMPLE_HOSTS = 4 };

/* The message is static, and must not be released. */
message_t sample_message(message_type_t type);

typedef struct {
    const question_type_t *type;
    const void *question, *answer;
} question_sample_t;

/* The last is all zero. */
extern const question_sample_t question_samples[];
