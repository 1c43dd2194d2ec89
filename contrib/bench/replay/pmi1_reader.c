/* reader neighbours|everyone GATE
 *
 * As reader.c, but it speaks PMI-1 as MPICH 4 does in MPI_Init: each rank puts its address, and
 * enters a barrier. For "everyone", each then gets its share of the job's addresses, so that the
 * host gets each once. A real MPICH would go on to dial the ranks that do not exist. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "contrib/bench/replay/card.h"
#include "contrib/bench/replay/stages.h"

static uint32_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    if (!text)
        errx(1, "%s is not set", variable);
    return (uint32_t) strtoul(text, NULL, 10);
}

/* Returns the answer, which lasts until the next call. */
__attribute__((format(printf, 2, 3))) static const char *ask(FILE *server, const char *format, ...)
{
    static char answer[2048];
    va_list arguments;
    va_start(arguments, format);
    vdprintf(fileno(server), format, arguments);
    va_end(arguments);
    if (!fgets(answer, sizeof answer, server) || !strstr(answer, " rc=0"))
        errx(1, "the server has refused: %s", answer);
    return answer;
}

static void check(FILE *server, uint32_t rank)
{
    char card[CARD_DIGITS + 1];
    card_make(rank, card);
    if (!strstr(ask(server, "cmd=get kvsname=job key=" CARD_KEY "\n", rank), card))
        errx(1, "the address of rank %u is wrong", rank);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: reader neighbours|everyone GATE");
    uint32_t rank = number_in("PMI_RANK"), size = number_in("PMI_SIZE"),
             share = size / RANKS_PER_HOST;
    FILE *server = fdopen((int) number_in("PMI_FD"), "r");
    if (!server)
        err(1, "PMI_FD");
    char card[CARD_DIGITS + 1];
    card_make(rank, card);
    ask(server, "cmd=init pmi_version=1 pmi_subversion=1\n");
    ask(server, "cmd=put kvsname=job key=" CARD_KEY " value=%s\n", rank, card);
    ask(server, "cmd=barrier_in\n");
    report("initialized");
    wait_at_gate(argv[2]);
    if (strcmp(argv[1], "everyone") == 0) {
        for (uint32_t i = 0; i < share; i++)
            check(server, rank % RANKS_PER_HOST * share + i);
    } else {
        check(server, (rank + RANKS_PER_HOST) % size);
        check(server, (rank + size - RANKS_PER_HOST) % size);
    }
    report("read");
    for (;;)
        pause();
}
