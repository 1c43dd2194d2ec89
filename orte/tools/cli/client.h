/* Finding a head, and asking it one thing. */
#pragma once

#include "opal/util/problem.h"
#include "orte/proto/message.h"

/* Checks a name for standing daemons; NULL gives the default one. Caller frees. */
char *client_dvm_name(const char *given, problem_t *problem);

/* A socket to the user's standing daemons of this name, or -1. */
int client_connect_dvm(const char *name, problem_t *problem);

/* For the first message on a socket. */
bool client_send(int fd, const message_t *request);
/* For the later ones. */
bool client_send_more(int fd, const message_t *request);
/* Prints a notice, and gives -1 unless the frame has the head's status. `output` is as below. */
int client_take_reply(bytes_t *frame, char **output);
/* Sends `request`, prints the notices that come back, and returns the head's status,
 * or -1 if it never gives one. `output`, unless NULL, gets its text, which the caller frees. */
int client_ask(int fd, const message_t *request, char **output);

/* Waits until the head has exited, and closes the socket. */
void client_await_exit(int fd);
