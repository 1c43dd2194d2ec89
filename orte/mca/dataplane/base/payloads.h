/* Seals the data plane's messages from end to end, with XChaCha20-Poly1305 and the fleet's key.
 *
 *     head   the size of the frame's head; that head, sealed; its tag, which covers the tail's too
 *     tail   a nonce and a tag; the frame's tail, sealed
 *
 * A tail does not depend on who gets it. So one that goes to many peers is sealed once, and one
 * that is passed on goes as it came.
 */
#pragma once

#include "orte/mca/dataplane/base/stamp.h"

typedef struct payloads payloads_t;

/* Borrows the key. */
payloads_t *payloads_create(const stamp_key_t *key);
void payloads_destroy(payloads_t *payloads);

/* For the stamp's source, destination and number. Takes the frame. */
frame_t payloads_seal(payloads_t *payloads, frame_t frame, const stamp_t *stamp);
/* False if it has been changed. Otherwise the caller unrefs the frame. */
bool payloads_open(payloads_t *payloads, span_t sealed, const stamp_t *stamp, frame_t *frame);

/* Lets go of the tails that were kept in case they are sent again. */
void payloads_forget(payloads_t *payloads);
