/* A parent for a daemon that ssh has started. Only a parent learns which signal has killed a
 * process, and ssh keeps that to itself. It also removes what a killed daemon leaves. */
#pragma once

/* Returns in a new process, which goes on as the daemon. The caller's process waits for that one,
 * and exits as it does. */
void supervisor_start(void);
