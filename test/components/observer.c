/* Says what the base has told it, and declines. */
#include <stdio.h>

#include <rollcall/grpcomm.h>

static bool accepts(const rollcall_offer_t *offer)
{
    FILE *out = fopen(offer->values[0].text, "a");
    if (!out)
        return false;
    fprintf(out, "%g s, %s,", offer->values[1].seconds,
            offer->values[1].is_set ? "set" : "default");
    for (uint32_t i = 0; offer->nearness.by_switch && i < offer->size; i++)
        fprintf(out, " %u@%u", offer->nearness.by_switch[i],
                offer->nearness.switch_of[offer->nearness.by_switch[i]]);
    fputc('\n', out);
    fclose(out);
    return false;
}

static void start(rollcall_coll_t *coll, const rollcall_blocks_t *own)
{
    coll->host->finish(coll, NULL);
}

static void receive(rollcall_coll_t *coll, uint32_t from, uint32_t step,
                    const rollcall_blocks_t *blocks)
{
}

ROLLCALL_DESCRIPTOR = {ROLLCALL_COMPONENT("grpcomm", "observer"), .priority = 99,
                       .params = {{"file", ROLLCALL_TEXT, "", 0, 0, "Where it writes."},
                                  {"pause", ROLLCALL_SECONDS, "2", 0, 0, "Is only shown."}}};
ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {.allgather = {start, receive}, .accepts = accepts};
