/* others HOSTS REAL-HOST
 *
 * Stands in for all hosts of a job but the real one, in one fence. Its standard input is a socket,
 * on which component.c brings the real host's block. The answer has that block, and a copy for each
 * other host with that host's ranks and endpoints, compressed as its daemon would.
 *
 * This is a process of its own so that its time and memory do not count as the daemon's. It prints
 * the size of the answer when it has made it, and before it sends it. */
#include "contrib/bench/replay/exchange.h"
#include "contrib/bench/replay/replay.h"
#include "orte/mca/grpcomm/base/blocks.h"
#include "orte/mca/grpcomm/base/compression.h"

static blocks_t *replay_block(span_t real, uint32_t real_host, uint32_t host)
{
    bytes_t *contribution = replay_contribution(real, real_host, host);
    bytes_t *compressed = compress_contribution(span_of(contribution));
    blocks_t *block = blocks_single(host, span_of(compressed ? compressed : contribution));
    bytes_unref(compressed);
    bytes_unref(contribution);
    return block;
}

static blocks_t *replay_fence(const blocks_t *real, uint32_t hosts, uint32_t real_host)
{
    span_t contribution;
    if (!expand_contributions(real, &contribution))
        errx(1, "the real host's block is damaged");
    bool has_data = contribution.size > 0;

    blocks_t **blocks = NEW_ARRAY(blocks_t *, hosts), *all;
    for (uint32_t host = 0; host < hosts; host++)
        blocks[host] = has_data && host != real_host ? replay_block(contribution, real_host, host)
                                                     : blocks_single(host, blocks_payloads(real));
    blocks_join((const blocks_t *const *) blocks, hosts, &all, &(uint32_t){0});
    for (uint32_t host = 0; host < hosts; host++)
        blocks_unref(blocks[host]);
    free(blocks);

    bytes_unref(contribution.owner);
    return all;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: others HOSTS REAL-HOST");
    blocks_t *real;
    if (!blocks_decode(span_of(receive_sized(STDIN_FILENO)), &real))
        errx(1, "the real host's block is damaged");
    span_t answer = blocks_encode(replay_fence(real, (uint32_t) strtoul(argv[1], NULL, 10),
                                               (uint32_t) strtoul(argv[2], NULL, 10)));
    printf("%zu\n", answer.size);
    fflush(stdout);
    send_sized(STDIN_FILENO, answer);
    return 0;
}
