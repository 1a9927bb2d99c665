/* The accounting log of OpenPBS, PBS Professional and Torque: DATE TIME;TYPE;ID;KEY=VALUE ... */
#pragma once

#include "formats/import/import_state.h"

bool pbs_is_log(const char *text);
void pbs_import(struct import_state *import, const char *text);
