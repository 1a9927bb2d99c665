/* Loops that wait for another thread, without a hint such as `pause` to say so. */
#pragma once

#include "capture/decode/instruction.h"

/* Whether the loop tests memory, and repeats identically until that memory changes. */
bool spin_is_polling(const struct instruction *loop, int count);
