/* The launcher of HPE Cray systems tells the size of a launch only in the file PALS_APINFO. */
#pragma once

/* `path` may be NULL. Leaves the figures as they are if it cannot tell. */
void pals_read_size(const char *path, double *ranks, double *nodes);
