/* Open MPI's warnings and errors, which it calls help messages. Every rank that meets a trouble
 * prints the same message, between two lines of 74 dashes and in one write. Open MPI's launcher
 * gets them with a topic, by which it drops the repeats; we get only the text.
 *
 * Needed by: Open MPI 4.1 and 5.0.
 * Test: warnings_once.a_warning_of_open_mpi_is_shown_once
 */
#pragma once

#include "opal/util/idset.h"
#include "opal/util/wire.h"

/* The first whole message in a rank's output, with its dashes. Empty if there is none. */
span_t help_message_find(span_t output);

/* The message without the names of the host and the rank that have printed it, so that all its
 * repeats have the same key. Caller frees. */
char *help_message_key(span_t message, const char *host, uint32_t rank);

/* Its first words, without a label such as "WARNING:". */
phrase_t help_message_title(span_t message);
