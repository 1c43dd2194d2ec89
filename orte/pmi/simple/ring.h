/* Slurm's PMIX_Ring, in which each rank learns its position in a ring, and a value from each of its
 * two neighbours. The ring goes through the ranks host by host, so only the values at a host's two
 * ends cross the network. */
#pragma once

#include "orte/pmi/simple/barriers.h"

/* A rank offers the fields ring-left and ring-right to its neighbours on those sides. Its command
 * gains the fields position, from-left and from-right. */
extern const exchange_t ring_exchange;
