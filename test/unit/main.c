#include "test/unit/suites.h"

int main(void)
{
    static const suite_part_t parts[] = {
        {"util", add_util_tests},       {"mca", add_mca_tests},
        {"blocks", add_blocks_tests},   {"grpcomm", add_grpcomm_tests},
        {"fold", add_fold_tests},       {"hosts", add_hosts_tests},
        {"rmaps", add_rmaps_tests},     {"pmi", add_pmi_tests},
        {"archive", add_archive_tests}, {"dataplane", add_dataplane_tests},
        {"proto", add_proto_tests},     {"isolation", add_isolation_tests},
        {"stacks", add_stacks_tests},   {0}};
    return run_suite("unit", parts);
}
