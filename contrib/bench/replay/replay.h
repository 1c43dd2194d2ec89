/* What others.c needs of a protocol. */
#pragma once
#include "opal/util/mem.h"
#include "opal/util/wire.h"

/* What another host would contribute to the fence to which the real host has brought this. */
bytes_t *replay_contribution(span_t real, uint32_t real_host, uint32_t host);
