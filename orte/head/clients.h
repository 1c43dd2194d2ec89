/* A head's clients. The first thing that each sends says what it is: an mpirun, which gets a
 * session, or `rollcall` with a query or a command. The first of all is the one that started the
 * head. */
#pragma once

#include "orte/head/session/session.h"

typedef struct clients clients_t;

typedef struct {
    /* The fleet is to stop. */
    void (*stop)(void *context, const failure_t *why);
    callback_fn *changed; /* they may have become idle */
} clients_handlers_t;

clients_t *clients_create(const head_parts_t *head, const clients_handlers_t *handlers,
                          void *context);
void clients_destroy(clients_t *clients);

/* Takes both. */
void clients_admit(clients_t *clients, link_t *link, client_stdio_t stdio);
/* Whether there is no session, and none to come from the first client. */
bool clients_are_idle(const clients_t *clients);
/* To all that have to do with the launch. */
void clients_tell(const clients_t *clients, const char *line);

/* For all that a daemon sends about a job, and for MSG_REPORT and MSG_SIGNALLED. */
void clients_take_report(clients_t *clients, message_t *report);

/* The fleet's life */
void clients_note_ready(clients_t *clients);
void clients_lose_host(clients_t *clients, const failure_t *why);
/* Ends every session, and refuses new ones with the first reason that it is given. */
void clients_stop(clients_t *clients, const failure_t *why);
void clients_note_exit(clients_t *clients);
