/* Landlock, by which any process can give up its right to write outside a few places. */
#pragma once

#include <stdbool.h>

/* Holds the places that a command may write to, one on each line: a path, or $NAME for one. */
#define WRITABLE_VARIABLE "WHORL_WRITABLE"

/* Does nothing if that variable is unset, or before Linux 5.19. Failure leaves errno set. */
bool confinement_enter(void);
