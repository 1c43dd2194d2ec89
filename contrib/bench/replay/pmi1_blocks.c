/* Replays the keys of pmi1_reader.c. */
#include "contrib/bench/replay/card.h"
#include "contrib/bench/replay/replay.h"
#include "orte/pmi/archive.h"

/* Release 0.2 sent plain keys and values, so its contribution begins with the length of a key. */
bytes_t *replay_contribution(span_t real, uint32_t real_host, uint32_t host)
{
    char key[64], card[CARD_DIGITS + 1];
    bool is_plain = unpack_u32(&(unpacker_t){.rest = real}) < sizeof key;
    archive_writer_t writer = {0};
    packer_t plain = {0};
    for (uint32_t rank = host * RANKS_PER_HOST; rank < (host + 1) * RANKS_PER_HOST; rank++) {
        snprintf(key, sizeof key, CARD_KEY, rank);
        card_make(rank, card);
        if (is_plain) {
            pack_text(&plain, key);
            pack_text(&plain, card);
        } else {
            archive_write(&writer, span_of_text(key),
                          (span_t){.data = (uint8_t *) card, .size = sizeof card});
        }
    }
    return is_plain ? packer_finish(&plain) : archive_finish(&writer);
}
