/* Starts nothing: a container platform runs `rollcalld --join`, and the launcher waits. */
#include <rollcall/mca.h>

#include "orte/mca/plm/base/plm.h"

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("plm", "join"),
    .priority = 0,
    .enabled = false,
    .description = "Waits for daemons that a platform starts; chosen by --join",
};

ROLLCALL_MODULE(plm_module_t) = {.style = PLM_EXTERNAL,
                                 .daemons = {.lack_supervisors = true, .have_own_stderr = true}};
