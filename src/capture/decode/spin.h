/* Loops that wait for another thread, without a hint such as `pause` to say so. */
#pragma once

#include "capture/decode/instruction.h"

/* Whether the loop tests memory, and each turn is just like the last until that changes. */
bool spin_is_polling(const struct instruction *loop, int count);
