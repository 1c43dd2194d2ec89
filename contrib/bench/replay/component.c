/* A grpcomm component for the one real host. It hands the host's block to others.c, and ends the
 * allgather with the answer, which is in the form in which a result crosses the network.
 *
 * It breaks two rules for components. It waits on a socket. And since the interface cannot make
 * other members' blocks, it is linked with this tree's blocks.c, so it works only with releases
 * that lay out a set of blocks as this tree does. */
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "contrib/bench/replay/exchange.h"
#include "orte/mca/grpcomm/base/blocks.h"

static bytes_t *ask_others(const char *path, span_t block)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *) &address, sizeof address) != 0)
        err(1, "%s", path);
    send_sized(fd, block);
    bytes_t *answer = receive_sized(fd);
    close(fd);
    return answer;
}

static void start(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    bytes_t *answer = ask_others(coll->values[0].text, blocks_encode(own));
    blocks_t *all;
    if (!blocks_decode(span_of(answer), &all))
        errx(1, "the replayed result is damaged");
    /* A stopped daemon has the ranks of many hosts, and each of those has a block of its own. */
    coll->size = blocks_count(all);
    /* `join` makes a set that the collective owns and frees. */
    coll->host->finish(coll, coll->host->join(coll, all, NULL));
    blocks_unref(all);
    bytes_unref(answer);
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
    errx(1, "member %u of %u sent step %u with %u blocks, but should have been stopped", from,
         coll->size, step, blocks_count(blocks));
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("grpcomm", "replay"),
    .description = "Ends each allgather with this host's block, replayed for all other hosts",
    .params = {{.name = "socket",
                .type = ROLLCALL_TEXT,
                .description = "Where to ask for a result."}},
};

ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {.allgather = {start, receive}};
