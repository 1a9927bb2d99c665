/* Uses Landlock, which needs no privilege, to forbid writes outside a list of paths. */
#pragma once

#include <stdbool.h>

/*
 * Lists the paths that a command may write to, one on each line. A line may be $NAME for a
 * variable.
 */
#define WRITABLE_VARIABLE "WHORL_WRITABLE"

/* Does nothing if that variable is unset, or before Linux 5.19. Failure leaves errno set. */
bool confinement_enter(void);
