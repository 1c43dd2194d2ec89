/* What PMI-1 and PMI-2 share: one job's clients on this host, and their requests. */
#pragma once

#include "opal/util/containers.h"
#include "orte/pmi/host.h"
#include "orte/pmi/simple/keys.h"

#define SPACE_NAME_PREFIX "kvs_"

typedef struct space space_t;

/* One rank. */
typedef struct {
    space_t *space;
    proc_t proc;
    bool is_mpich; /* as far as its program shows */
    int fd;
    unsigned connection; /* counts its sockets, as each program of a script may dial anew */
    bool has_exited;
    watch_t *readable;
    char *input;
    size_t input_size;
    struct spawn *spawn; /* that it is asking for, or NULL */
    UT_hash_handle hh;
} client_t;

/* One job. */
struct space {
    const pmi_host_t *host;
    const char *tmpdir;
    const job_t *job;
    uint32_t id;
    client_t *clients;
    keys_t *keys; /* NULL until a client needs them */
    struct barrier *barriers;
    struct node_attribute *node_attributes;
    struct port *port; /* for clients that dial, or NULL */
    unsigned port_number;
    UT_hash_handle hh;
};

/* NULL if the rank is on another host, or has not been started yet. */
client_t *space_find_client(const space_t *space, uint32_t rank);
keys_t *space_keys(space_t *space);
/* PMI-1's name of the job's keys, and PMI-2's id of the job. */
phrase_t space_name(const space_t *space, uint32_t job);
/* -1 if the ranks are to be told of none. */
int space_universe_size(const space_t *space);

/* Takes the text. */
void client_write(const client_t *client, char *text);
void client_notify(const client_t *client, rank_event_t event);
/* The value of a key, or NULL. It is borrowed until the next call. */
const char *client_get(const client_t *client, const char *key);
/* Fails the job, with a message that begins "rank N " and goes on as the format says. */
void client_fail_job(const client_t *client, const char *format, ...) PRINTF_LIKE(2);

/* The value of one of a command's fields, or "". */
static inline const char *field(const strv_t *command, const char *name)
{
    const char *value = env_get(command, name);
    return value ? value : "";
}

/* Words the answer to a command in the client's protocol. */
typedef void respond_fn(client_t *client, const strv_t *command, const reply_t *reply);

/* A command that is answered later. */
typedef struct request {
    client_t *client;
    unsigned connection;
    strv_t command;
    respond_fn *respond;
    struct request *next; /* for whoever keeps it */
} request_t;

/* Copies the command. */
request_t *request_create(client_t *client, const strv_t *command, respond_fn *respond);
/* Accepts NULL. */
void request_destroy(request_t *request);
/* Whether another program has dialled in for the rank since it was made. */
bool request_is_stale(const request_t *request);
/* Answers and destroys it. */
void request_finish(request_t *request, const reply_t *reply);
/* Finishes it with the head's reply to the message. */
void request_ask_head(request_t *request, message_t message);
