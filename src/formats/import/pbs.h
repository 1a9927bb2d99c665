/* The accounting log of OpenPBS, PBS Professional and Torque: DATE TIME;TYPE;ID;KEY=VALUE ... */
#pragma once

#include "formats/import/reading.h"

bool pbs_is_log(const char *text);
void pbs_import(struct reading *reading, const char *text);
