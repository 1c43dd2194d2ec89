#include "test/unit/suites.h"

int main(void)
{
    static const suite_part_t parts[] = {
        {"overlay", add_overlay_tests}, {"daemon", add_daemon_tests}, {"head", add_head_tests},
        {"blame", add_blame_tests},     {"errmgr", add_errmgr_tests}, {0}};
    return run_suite("core", parts);
}
