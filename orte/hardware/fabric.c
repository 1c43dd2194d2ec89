#include "orte/hardware/fabric.h"

#include <glob.h>
#include <stddef.h>

bool fabric_is_present(void)
{
    /* Verbs (InfiniBand, RoCE, EFA, usNIC), TrueScale, Omni-Path, Slingshot, Aries, BXI, and GPUs.
     */
    static const char signs[] = "{/sys/class/infiniband/*,/dev/"
                                "{infiniband,ipath*,hfi1*,cxi*,kgni*,bxi*,nvidiactl,kfd,accel}}";
    glob_t found = {0};
    int status = glob(signs, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    globfree(&found);
    return status != GLOB_NOMATCH;
}
