/* Publishes and looks up one name, with each outcome that can have. Run it as one rank. */
#include <pmix.h>
#include <stdio.h>

static int failures;

static void expect(const char *what, pmix_status_t got, pmix_status_t wanted)
{
    if (got != wanted)
        printf("%s: %s, not %s\n", what, PMIx_Error_string(got), PMIx_Error_string(wanted));
    failures += got != wanted;
}

static pmix_status_t publish(pmix_persistence_t persistence)
{
    pmix_info_t infos[2];
    PMIx_Info_load(&infos[0], "service", "here", PMIX_STRING);
    PMIx_Info_load(&infos[1], PMIX_PERSISTENCE, &persistence, PMIX_PERSIST);
    return PMIx_Publish(infos, 2);
}

static pmix_status_t look_up(int seconds)
{
    pmix_info_t infos[2];
    PMIx_Info_load(&infos[0], PMIX_WAIT, &(bool){true}, PMIX_BOOL);
    PMIx_Info_load(&infos[1], PMIX_TIMEOUT, &seconds, PMIX_INT);
    return PMIx_Lookup(&(pmix_pdata_t){.key = "service"}, 1, infos, seconds ? 2 : 0);
}

int main(void)
{
    expect("init", PMIx_Init(&(pmix_proc_t){0}, NULL, 0), PMIX_SUCCESS);
    expect("waiting for nobody", look_up(1), PMIX_ERR_TIMEOUT);
    expect("publishing", publish(PMIX_PERSIST_APP), PMIX_SUCCESS);
    expect("publishing again", publish(PMIX_PERSIST_APP), PMIX_ERR_DUPLICATE_KEY);
    expect("looking up", look_up(0), PMIX_SUCCESS);
    expect("withdrawing", PMIx_Unpublish(NULL, NULL, 0), PMIX_SUCCESS);
    expect("looking up what was withdrawn", look_up(0), PMIX_ERR_NOT_FOUND);
    expect("publishing for one reader", publish(PMIX_PERSIST_FIRST_READ), PMIX_SUCCESS);
    expect("reading first", look_up(0), PMIX_SUCCESS);
    expect("reading second", look_up(0), PMIX_ERR_NOT_FOUND);
    expect("finalize", PMIx_Finalize(NULL, 0), PMIX_SUCCESS);
    return failures > 0 || puts("names ok") < 0;
}
