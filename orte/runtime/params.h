/* Rollcall's own parameters. Components add theirs through their descriptors. */
#pragma once

void runtime_declare_params(void);
