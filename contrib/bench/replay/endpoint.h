/* The endpoint of a rank that is stood in for. others.c writes it, and reader.c checks it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RANKS_PER_HOST = 64 };

/* Open MPI's TCP transport publishes one record for each interface, beginning with the address. */
enum { RECORD_BYTES_4 = 24, PORT_OFFSET_4 = 16, RECORD_BYTES_5 = 32, PORT_OFFSET_5 = 28 };

/* Turns a real rank's record into that of `rank`; false if it is no record of Open MPI 4 or 5.
 * Each host has its own address. Its ranks take the ports from 1024 on in the order in which they
 * start, so that order differs from host to host. No two ranks get the same record. */
static inline bool endpoint_rewrite(uint8_t *record, size_t size, uint32_t rank)
{
    if (size != RECORD_BYTES_4 && size != RECORD_BYTES_5)
        return false;
    uint32_t host = rank / RANKS_PER_HOST;
    uint32_t port = 1024 + (rank * (2 * host + 1) + host) % RANKS_PER_HOST;
    uint8_t *port_field = record + (size == RECORD_BYTES_4 ? PORT_OFFSET_4 : PORT_OFFSET_5);
    record[1] = (uint8_t) (128 + (host >> 16));
    record[2] = (uint8_t) (host >> 8);
    record[3] = (uint8_t) host;
    port_field[0] = (uint8_t) (port >> 8);
    port_field[1] = (uint8_t) port;
    return true;
}
