/* spawner KEY VALUE PROGRAM...: spawns one rank through PMIx, with that key. */
#include <pmix.h>

int main(int argc, char **argv)
{
    pmix_proc_t me;
    pmix_info_t info = {0};
    pmix_nspace_t nspace;
    if (argc < 4 || PMIx_Init(&me, NULL, 0) != PMIX_SUCCESS)
        return 2;
    PMIx_Info_load(&info, argv[1], argv[2], PMIX_STRING);
    pmix_app_t app = {.cmd = argv[3], .argv = argv + 3, .maxprocs = 1};
    pmix_status_t status = PMIx_Spawn(&info, 1, &app, 1, nspace);
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS || status != PMIX_SUCCESS;
}
