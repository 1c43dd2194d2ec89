/* --torch: gives the ranks the variables that torchrun would. They meet at a free port on the host
 * of rank 0, which the head asks the daemons for before each attempt. */
#pragma once

#include "orte/proto/question.h"
#include "orte/runtime/features.h"

extern const feature_t torch_feature;

typedef struct {
    uint32_t daemon, port;
} free_port_t;

typedef struct {
    free_port_t *items;
    size_t count;
} free_ports_t;

extern const question_type_t port_question;
