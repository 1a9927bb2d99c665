/*
 * A plug-in that runs before this one, as Pyxis may, can put the task into a container. Neither
 * whorl nor its daemon is to be found there, and there is no way out. So a process stays outside
 * from the step's start, to start the recorder in that case.
 */
#pragma once

#include "service/spank/launch.h"

/* In slurmstepd, before there are tasks. */
void outside_prepare(const char *program, const struct job_owner *account);
/* In the first task. False if that is in no container, and has to start the recorder itself. */
bool outside_launch(const struct recorder_launch *launch, int socket);
/* In any of the step's processes. */
void outside_stop(void);
