/* How far a loop's accesses move from one turn to the next. */
#pragma once

#include "capture/decode/loop.h"
#include "model/profile.h"

struct profile_stride strides_find(struct loop *loop);
